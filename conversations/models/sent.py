"""What models were sent. It goes with its chat. See conversations/usage/sent.py for the format."""

from django.db import models


class SentPiece(models.Model):
    """A message, a tool definition or a list of other pieces. A chat stores each once, however often it is sent."""

    session = models.ForeignKey("Session", models.CASCADE, related_name="sent_pieces", db_index=False)
    digest = models.CharField(max_length=24)
    content = models.TextField()

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["session", "digest"], name="one_piece_per_digest")]

    def __str__(self) -> str:
        return self.digest


class SentRequest(models.Model):
    message = models.ForeignKey("Message", models.CASCADE, related_name="sent_requests", db_index=False)
    number = models.PositiveIntegerField()  # of its round
    digest = models.CharField(max_length=24)  # of the piece that leads to all the others

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["message", "number"], name="one_request_per_round")]

    def __str__(self) -> str:
        return self.digest
