from typing import Any

from django import forms
from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.utils.translation import gettext_lazy as _
from unfold.forms import AuthenticationForm


class FirstAccount(forms.Form):
    email = forms.EmailField(label=_("E-mail"), max_length=150)
    password = forms.CharField(label=_("Password"), strip=False, max_length=1000, widget=forms.PasswordInput)
    again = forms.CharField(label=_("The password again"), strip=False, max_length=1000, widget=forms.PasswordInput)

    def clean(self) -> None:
        given = self.cleaned_data
        if self.errors:
            return
        if given["password"] != given["again"]:
            raise forms.ValidationError(_("The two passwords differ."))
        if User.objects.filter(username__iexact=given["email"]).exists():
            raise forms.ValidationError(_("There is an account with this address already."))
        validate_password(given["password"], User(username=given["email"]))

    def save(self) -> User:
        email = self.cleaned_data["email"].lower()
        return User.objects.create_superuser(email, email, self.cleaned_data["password"])


class Login(AuthenticationForm):
    error_messages: dict[str, Any]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.takes_email = settings.PASSWORDS
        if self.takes_email:
            self.fields["username"].label = _("E-mail")
            self.error_messages = self.error_messages | {"invalid_login": _("The address or the password is wrong.")}
