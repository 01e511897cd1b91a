"""The machinery behind `nn`, `optim` and `distributed`.

`jit` guards the code of those three as it does a user's, but does not read this package. So a
function here that reads or changes outside state must declare that with `has_effect`.
"""
