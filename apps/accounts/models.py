"""Users, their second factors, and staff credentials."""

from datetime import datetime, timedelta
from uuid import uuid4

from django.conf import settings
from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django_otp.models import Device, ThrottlingMixin

from apps.core.credentials import Credential
from apps.core.database.encryption import EncryptedField
from apps.core.mail.addresses import canonical_email

# After this many, each wrong code doubles the wait for the next try, from 16 seconds.
FREE_WRONG_CODES = 4
# A token must keep working through its owner's week off, but not for long after they have left.
TOKEN_SIGN_ON_WINDOW = timedelta(days=7)


class StaffRole(models.TextChoices):
    """Staff roles, ordered from least to most trusted."""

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
    # False once deleted. The row stays, without its address, for the notes that the person wrote.
    is_active = models.BooleanField(default=True)
    staff_role = models.CharField(max_length=20, choices=StaffRole, blank=True, db_index=True)
    created_at = models.DateTimeField(default=timezone.now)
    # True from the request for a sign-up link until that link is used.
    provisional = models.BooleanField(default=False)
    # Incremented to end every session.
    session_epoch = models.PositiveIntegerField(default=0)
    # Until then, staff allow recovery by email, even if the address's domain may have a new owner.
    recovery_allowed_until = models.DateTimeField(null=True)
    # Until then, staff allow a user who has lost their mailbox one change without a mailed code.
    mailbox_waived_until = models.DateTimeField(null=True)
    # When they became staff or last lost their second factor.
    factor_needed_since = models.DateTimeField(null=True)
    # The issuer and subject that single sign-on first gave for this person.
    oidc_identity = models.TextField(blank=True)
    # The zone of the browser that they last signed in with, for the times in their mail.
    time_zone = models.TextField(blank=True, db_default="")

    objects = UserManager()

    USERNAME_FIELD = EMAIL_FIELD = "email"

    class Meta:
        constraints = [models.UniqueConstraint(Lower("email"), name="one_user_per_mailbox")]

    @property
    def has_second_factor(self) -> bool:
        return SecondFactor.objects.filter(user=self).exists()

    @property
    def uses_single_sign_on(self) -> bool:
        """True for all staff once a provider is set, so that someone it removes cannot use a password."""
        return bool(self.staff_role and settings.UCAP_OIDC_ISSUER)

    @property
    def uses_password(self) -> bool:
        return self.has_usable_password() and not self.uses_single_sign_on

    def _get_session_auth_hash(self, secret: str | None = None) -> str:
        state = f"{self.session_epoch} {self.password}"
        return salted_hmac("ucap.session", state, secret, algorithm="sha256").hexdigest()


class SecondFactor(ThrottlingMixin, Device, models.Model):  # type: ignore[misc]
    """An authenticator app. django-otp's own devices would store its key and the recovery codes in clear."""

    user = models.OneToOneField(User, models.CASCADE, primary_key=True)
    name = confirmed = None
    key = EncryptedField()
    # The last 30-second step whose code was accepted. Neither it nor an earlier one works again.
    last_step = models.BigIntegerField()
    recovery_hashes = models.JSONField(default=list)
    created_at = models.DateTimeField(default=timezone.now)

    objects = models.Manager["SecondFactor"]()

    def get_throttle_factor(self) -> int:
        return int(self.throttling_failure_count > FREE_WRONG_CODES)


class SignInLink(Credential):
    """A one-time sign-in link for a member of staff, issued from the command line."""

    PREFIX = "ucap_link_"

    user = models.OneToOneField(User, models.CASCADE)
    expires_at = models.DateTimeField()


class StaffToken(Credential):
    """A bearer token for the staff API."""

    PREFIX = "ucap_staff_"

    user = models.ForeignKey(User, models.CASCADE)
    expires_at = models.DateTimeField()
    # When it was made, or its owner last used single sign-on.
    confirmed_at = models.DateTimeField(default=timezone.now)

    @property
    def pauses_at(self) -> datetime | None:
        """When it stops working unless its owner uses single sign-on. None without a provider."""
        return self.confirmed_at + TOKEN_SIGN_ON_WINDOW if settings.UCAP_OIDC_ISSUER else None

    @property
    def is_paused(self) -> bool:
        return self.pauses_at is not None and self.pauses_at <= timezone.now()
