"""A page of docs/walks/, as the files and commands that it gives its reader.

A file is a code block whose paragraph ends with its name and a colon, as in "Save this as `leave.py`:".
A command is a line of a code block that begins with `python manage.py`.
"""

import io
import re
import shlex

from django.conf import settings
from django.core.management import call_command

FILE = re.compile(r"`([\w./-]+\.\w+)`:\n\n```\w*\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^ *python manage\.py (.*)", re.MULTILINE)


class Walk:
    def __init__(self, name, folder):
        """Writes the page's files into `folder`, which stands for the checkout."""
        self.text = (settings.BASE_DIR / "docs" / "walks" / f"{name}.md").read_text(encoding="utf-8")
        self.commands = COMMAND.findall(self.text)
        self.folder = folder
        for path, content in FILE.findall(self.text):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(content, encoding="utf-8")

    def run(self, start):
        """Runs the page's next command, which must begin with `start`, and returns all that it printed."""
        command = self.commands.pop(0)
        assert command.startswith(start), command
        output = io.StringIO()
        call_command(*shlex.split(command, comments=True), stdout=output, stderr=output)
        return output.getvalue()

    def shows(self, text):
        """Whether the page quotes this, wherever its lines break."""
        assert text.strip()
        return " ".join(text.split()) in " ".join(self.text.split())
