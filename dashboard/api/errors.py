"""One shape for every error: `{"error": {"code", "message", "fields"}}`."""

from typing import Any

from django.conf import settings
from django.core import exceptions as django
from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions
from rest_framework.serializers import as_serializer_error
from rest_framework.views import exception_handler

from orchestration.engine.release import NotAllowed
from orchestration.engine.states import Refused
from orchestration.git.run import GitError
from sdd.errors import BadInput


class Conflict(exceptions.APIException):
    status_code, default_code = 409, "conflict"


class TooLarge(exceptions.APIException):
    status_code, default_code = 413, "too_large"


def error_response(status: int, code: str, message: str, fields: dict[str, list[str]] | None = None) -> JsonResponse:
    return JsonResponse({"error": {"code": code, "message": message, "fields": fields or {}}}, status=status)


@csrf_exempt
def no_such_path(request: HttpRequest, rest: str) -> JsonResponse:
    return error_response(404, "not_found", "There is no such path. /api/schema/ lists them; they end with a slash.")


def handle(error: Exception, context: dict[str, Any]) -> JsonResponse | None:
    if isinstance(error, django.ValidationError | exceptions.ValidationError):
        fields = {str(name): _flat(problems) for name, problems in as_serializer_error(error).items()}
        return error_response(400, "invalid", "; ".join(f"{name}: {said[0]}" for name, said in fields.items()), fields)
    if isinstance(error, NotAllowed):
        error = exceptions.PermissionDenied(str(error))
    elif isinstance(error, Refused | BadInput | GitError):
        error = Conflict(str(error))
    elif isinstance(error, django.RequestDataTooBig):
        error = TooLarge(f"The body is larger than {settings.DATA_UPLOAD_MAX_MEMORY_SIZE:,} bytes.")
    elif isinstance(error, django.SuspiciousOperation):
        error = exceptions.ParseError(str(error))
    if (response := exception_handler(error, context)) is None:
        return None
    detail = response.data["detail"]
    in_body = {"body": [str(detail)]} if isinstance(error, exceptions.ParseError | TooLarge) else None
    shaped = error_response(response.status_code, detail.code, str(detail), in_body)
    for name in {"WWW-Authenticate", "Retry-After"} & set(response.headers):
        shaped[name] = response[name]
    return shaped


def _flat(problems: Any) -> list[str]:
    if isinstance(problems, dict):
        return [f"{name}: {said}" for name, inner in problems.items() for said in _flat(inner)]
    return [said for inner in problems for said in _flat(inner)] if isinstance(problems, list) else [str(problems)]
