"""Routines: loop nests as one op, with their derivatives and C code. `ir` has the overview."""
