from django.dispatch import Signal

# Sent in the transaction that changes a base's files, with `base`, and `titles` by what became of each.
files_changed = Signal()
