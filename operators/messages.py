"""Messages from `core` and `scene` in the user's language."""

import re

from bpy.app.translations import pgettext_rpt

# Messages arrive with their names and numbers filled in. The interface lists their templates here.
templates: list[str] = []


def translate(message: str) -> str:
    for template in sorted(templates, key=len, reverse=True):
        pattern = "(.*?)".join(map(re.escape, template.split("{}")))
        if found := re.fullmatch(pattern, message, re.DOTALL):
            return pgettext_rpt(template).format(*found.groups())
    return pgettext_rpt(message)
