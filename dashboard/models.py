from django.db import models


class SignInLink(models.Model):
    """A link that signs the local operator in once. Only a hash of its token is stored."""

    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Sign-in link until {self.expires_at}"
