"""An extension for Griffe, which reads the docstrings for the reference."""

import re

import griffe


class Examples(griffe.Extension):
    """Shows an "Example:" section as code. Griffe does that only under the title "Examples:"."""

    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = re.sub(r"(?m)^Example:$", "Examples:", obj.docstring.value)
