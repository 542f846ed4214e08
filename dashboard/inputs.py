"""Limits and forms that more than one door has."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError

LARGEST_ID = 2**62  # within a database's integers
LONGEST_MESSAGE = 20_000


class AnswerForm(forms.Form):
    option = forms.CharField(max_length=20)
    comment = forms.CharField(required=False, max_length=LONGEST_MESSAGE)
    commit = forms.CharField(required=False, max_length=64)


def optional_id() -> forms.IntegerField:
    return forms.IntegerField(required=False, min_value=0, max_value=LARGEST_ID)


def cleaned(form: forms.Form) -> dict[str, Any]:
    if not form.is_valid():
        raise ValidationError([f"{name}: {problems[0]}" for name, problems in form.errors.items()])
    return form.cleaned_data
