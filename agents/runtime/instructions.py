"""A user's standing instructions, as they end the system prompt. All before them is the same for every user."""

import re

_OPENING = (
    "The user wrote the following about themselves and how they like to be answered. "
    "Follow it where it does not conflict with the instructions above.\n<user_instructions>\n"
)
_OWN_TAG = re.compile(r"<(?=\s*/?\s*user_instructions\b)", re.IGNORECASE)


def set_apart(instructions: str) -> str:
    """In a tag that the text cannot close, so that none of it passes for the staff's."""
    if not instructions:
        return ""
    return f"{_OPENING}{_OWN_TAG.sub('&lt;', instructions)}\n</user_instructions>"


def split_system(system: str) -> tuple[str, str]:
    """What all users of the agent are sent, and the rest."""
    common, opening, rest = system.partition(_OPENING)
    if not opening:
        return system, ""
    return common.removesuffix("\n\n"), opening + rest
