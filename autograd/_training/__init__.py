"""The machinery behind `nn`, `optim` and `distributed`.

`jit` guards the code of those three as it does a user's, but does not look in here. So whatever in
here reads or changes the outside world must say so, with `state.has_effect`.
"""
