"""The intermediate representation: programs, and how to check, analyse and run them."""
