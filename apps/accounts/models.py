from uuid import uuid4

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone

from apps.core.credentials import Credential
from apps.core.emails import canonical_email


class StaffRole(models.TextChoices):
    AUDITOR = "auditor"
    TRIAGER = "triager"
    LEAD = "lead"
    ADMINISTRATOR = "administrator"


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        # Never `iexact`: PostgreSQL folds some other letters into ASCII ones, so a look-alike would match.
        try:
            return self.get(email=canonical_email(username or ""))
        except ValueError:
            raise User.DoesNotExist from None


class User(AbstractBaseUser):
    """A person, known by email address: a site's administrator, or one of the operator's staff."""

    uuid = models.UUIDField(default=uuid4, unique=True)
    email = models.EmailField(unique=True)
    is_active = models.BooleanField(default=True)
    staff_role = models.CharField(max_length=20, choices=StaffRole, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    objects = UserManager()

    USERNAME_FIELD = EMAIL_FIELD = "email"

    class Meta:
        constraints = [models.UniqueConstraint(Lower("email"), name="one_user_per_mailbox")]


class StaffToken(Credential):
    PREFIX = "ucap_staff_"

    user = models.ForeignKey(User, models.CASCADE)
    expires_at = models.DateTimeField()
