from typing import Any

from rest_framework import exceptions, pagination, parsers
from rest_framework.request import Request


class JsonParser(parsers.JSONParser):
    def parse(self, stream: Any, media_type: Any = None, parser_context: Any = None) -> Any:
        try:
            return super().parse(stream, media_type, parser_context)
        except RecursionError:
            raise exceptions.ParseError("The JSON is nested too deeply.") from None


class Pages(pagination.CursorPagination):
    ordering = "id"
    page_size = 50
    page_size_query_param = "limit"
    max_page_size = 500

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> Any:
        limit = request.query_params.get("limit", "1")
        if not (limit.isascii() and limit.isdigit() and len(limit) < 9 and 0 < int(limit) <= self.max_page_size):
            raise exceptions.ValidationError({"limit": f"This takes a number from 1 to {self.max_page_size}."})
        try:
            return super().paginate_queryset(queryset, request, view)
        except (exceptions.NotFound, ValueError):
            raise exceptions.ValidationError({"cursor": "Use the `next` or `previous` link of a page."}) from None
