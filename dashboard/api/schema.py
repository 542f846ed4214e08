"""What the OpenAPI document says beyond what it can find out by itself."""

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from rest_framework import serializers


class ProblemSerializer(serializers.Serializer):
    code = serializers.CharField()
    message = serializers.CharField()

    def get_fields(self) -> Any:  # `fields` cannot be declared: a serializer has one of its own.
        return super().get_fields() | {"fields": serializers.DictField(child=serializers.ListField())}


class ErrorSerializer(serializers.Serializer):
    error = ProblemSerializer()


class Schema(AutoSchema):
    def _get_response_bodies(self, direction: Any = "response") -> Any:
        body = {"application/json": {"schema": self.resolve_serializer(ErrorSerializer(), direction).ref}}
        error = {"description": "What was wrong with the request.", "content": body}
        return super()._get_response_bodies(direction) | {"4XX": error}


class Bearer(OpenApiAuthenticationExtension):
    target_class = "dashboard.api.auth.BearerAuthentication"
    name = "token"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer", "description": "From `dera token create NAME`."}
