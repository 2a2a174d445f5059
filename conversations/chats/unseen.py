"""Characters that could hide or reorder what a person is asked to approve."""

import regex

# Controls, direction marks, odd spaces and all else that draws nothing. U+2800 is the blank Braille cell.
UNSEEN = regex.compile(r"(?![ \n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]")
