"""The OpenAPI document as a page, in the board's own style."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe
from drf_spectacular.generators import SchemaGenerator

from dashboard.access import requires
from dashboard.models import Scope
from dashboard.views.frame import frame, page


@require_safe
@requires(Scope.READ)
def browse(request: HttpRequest) -> HttpResponse:
    document = SchemaGenerator().get_schema(public=True)
    known = document["components"]["schemas"]
    groups: dict[str, list[dict[str, Any]]] = {}
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            parameters = [
                (p["name"], _describe(p["schema"], known), p.get("required")) for p in operation.get("parameters", [])
            ]
            result = next(iter(operation["responses"].values()))
            shapes = {
                "parameters": parameters,
                "body": _fields(operation.get("requestBody"), known),
                "result": _fields(result, known),
            }
            groups.setdefault(operation["tags"][0], []).append(
                {
                    "method": method.upper(),
                    "path": path,
                    "description": operation.get("description", ""),
                    "shapes": shapes,
                }
            )
    return page(request, "api", frame() | {"groups": groups})


def _resolve(schema: dict[str, Any], known: dict[str, Any]) -> dict[str, Any]:
    reference = schema.get("$ref") or schema.get("allOf", [{}])[0].get("$ref")
    return schema | known[reference.rpartition("/")[2]] if reference else schema


def _fields(message: dict[str, Any] | None, known: dict[str, Any]) -> list[tuple[str, str, bool]]:
    schema = _resolve(message["content"]["application/json"]["schema"], known) if message else {}
    if "results" in schema.get("properties", {}):
        schema = _resolve(schema["properties"]["results"]["items"], known)
    return [
        (name, _describe(field, known), name in schema.get("required", []))
        for name, field in schema.get("properties", {}).items()
    ]


def _describe(field: dict[str, Any], known: dict[str, Any]) -> str:
    field = _resolve(field, known)
    if "enum" in field:
        return " | ".join(map(str, field["enum"]))
    return ". ".join(filter(None, [field.get("format") or field.get("type"), field.get("description")]))
