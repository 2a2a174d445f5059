"""The operations of a document: their names, their servers, and each as a tool's definition."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from agents.tools.loose_json import as_list, as_object
from agents.tools.openapi.plans import PATH_VARIABLE, READING_METHODS, Plan, Servers, essence, is_json
from agents.tools.openapi.reading import swagger
from agents.tools.openapi.reading.arguments import Arguments
from agents.tools.openapi.reading.problems import Unusable
from agents.tools.openapi.reading.references import References
from agents.tools.openapi.reading.schemas import Inliner, TooLarge
from agents.tools.openapi.reading.syntax import as_text
from chatproject.core.text import shortened

Node = dict[str, Any]

METHODS = ("get", "head", "post", "put", "patch", "delete", "options")  # TRACE would hand back the credentials
MAX_NAME_CHARS = 200  # within Tool.name
MAX_DESCRIPTION_CHARS = 4000
MAX_SCHEMA_CHARS = 60_000  # about 15,000 tokens for one tool; a larger schema loses its deepest levels
DEPTHS = (10, 6, 4, 3, 2, 1)


@dataclass
class Operation:
    method: str
    path: str
    node: Node
    path_node: Node
    name: str = ""

    @property
    def summary(self) -> str:
        text = as_text(self.node.get("summary")) or as_text(self.node.get("description"))
        return shortened(" ".join(text.split()), 150)

    @property
    def tags(self) -> list[str]:
        return [shortened(as_text(tag), 100) for tag in as_list(self.node.get("tags"))[:10]]


class Document:
    """`own_host` is where the document came from. Raises Unusable."""

    def __init__(self, root: Any, own_host: str) -> None:
        self._root, self._own_host = as_object(root), own_host
        self._is_swagger = "openapi" not in self._root
        version = as_text(self._root.get("swagger" if self._is_swagger else "openapi"))
        if not version:
            raise Unusable("not_openapi")
        if not re.match(r"2(\.0)?$" if self._is_swagger else r"3(\.\d|$)", version):
            raise Unusable("version", version)
        self._references = References(self._root)
        self.operations = list(self._operations())
        _name(self.operations)

    def _operations(self) -> Iterator[Operation]:
        problem: Unusable | None = Unusable("no_operations")
        for path, node in as_object(self._root.get("paths")).items():
            try:
                path_node = {} if path.startswith("x-") else self._references.followed(node)
            except Unusable as unusable:
                problem = problem and unusable
                continue
            for method in METHODS:
                if isinstance(path_node.get(method), dict):
                    problem = None
                    yield Operation(method.upper(), path, path_node[method], path_node)
        if problem:
            raise problem

    def definition(self, operation: Operation, *, in_full: bool) -> Node:
        """As a Tool keeps it. If not `in_full`, it only shows that there is one. Raises Unusable."""
        path = "/" + operation.path.partition("#")[0].removeprefix("/")  # a fragment only tells two entries apart
        arguments = self._arguments(operation, path, DEPTHS if in_full else DEPTHS[-1:])
        plan: Plan = {
            **self.servers(operation),
            "method": operation.method,
            "path": path,
            "accept": self._accept(operation),
            "places": arguments.places,
        }
        if arguments.body:
            plan["body"] = arguments.body
        return {
            "description": f"{_description(operation)}\n\n{arguments.note}".strip(),
            "input_schema": arguments.schema,
            "read_only": operation.method in READING_METHODS,
            "closed_world": False,  # an API may well fetch an address that it is given
            "request": plan,
        }

    def _arguments(self, operation: Operation, path: str, depths: tuple[int, ...]) -> Arguments:
        listed = [*as_list(operation.path_node.get("parameters")), *as_list(operation.node.get("parameters"))]
        followed = [self._references.followed(each) for each in listed]
        parameters = list({(as_text(each.get("in")), as_text(each.get("name"))): each for each in followed}.values())
        if self._is_swagger:
            parameters, body = swagger.converted(self._root, operation.node, parameters)
        else:
            body = self._references.followed(operation.node.get("requestBody"))
        for depth in depths:
            with suppress(TooLarge):
                inliner = Inliner(self._references, depth, MAX_SCHEMA_CHARS)
                return Arguments(inliner, operation.method, path, parameters, body, is_swagger=self._is_swagger)
        raise Unusable("too_large")

    def servers(self, operation: Operation) -> Servers:
        server, main_server = self._server_of(operation.node, operation.path_node), self._server_of()
        return {"server": server} if server == main_server else {"server": server, "main_server": main_server}

    def _server_of(self, *nearest_first: Node) -> str:
        """Of several, the one that served the document, so that a test system's tools do not call production."""
        key = "schemes" if self._is_swagger else "servers"
        listed: list[Any] = next((node[key] for node in (*nearest_first, self._root) if as_list(node.get(key))), [])
        servers = swagger.servers(self._root, listed) if self._is_swagger else listed
        addresses = [_filled(as_object(server)) for server in servers] or ["/"]
        return next((address for address in addresses if _host(address) == self._own_host), addresses[0])

    def _accept(self, operation: Operation) -> str:
        if self._is_swagger:
            offered = [as_text(each) for each in as_list(operation.node.get("produces", self._root.get("produces")))]
        else:
            offered = []
            for status, response in as_object(operation.node.get("responses")).items():
                if status.startswith("2"):
                    with suppress(Unusable):
                        offered += as_object(self._references.followed(response).get("content"))
        offered = [each for each in dict.fromkeys(offered) if each.isascii() and each.isprintable() and "/" in each]
        plain_json = [each for each in offered if essence(each) == "application/json"]
        return ", ".join((plain_json or list(filter(is_json, offered)) or offered)[:10]) or "*/*"


def _filled(server: Node) -> str:
    variables = as_object(server.get("variables"))

    def default(found: re.Match[str]) -> str:
        variable = as_object(variables.get(found[1]))
        return as_text(variable["default"]) if "default" in variable else found[0]

    return PATH_VARIABLE.sub(default, as_text(server.get("url")).strip()) or "/"


def _host(address: str) -> str | None:
    try:
        return urlsplit(address).netloc.lower() or None
    except ValueError:
        return None


def _description(operation: Operation) -> str:
    summary, details = (as_text(operation.node.get(key)).strip() for key in ("summary", "description"))
    text = details if details.startswith(summary) else f"{summary}\n\n{details}".strip()
    text = shortened(text, MAX_DESCRIPTION_CHARS) or f"{operation.method} {operation.path}"
    return f"Deprecated. {text}" if operation.node.get("deprecated") is True else text


def _name(operations: list[Operation]) -> None:
    """Each gets the first of its names that no other wants, so their order in the document changes nothing."""
    taken: set[str] = set()
    for spell in (_own_name, _name_with_route, _hashed_name):
        wanted = [(each, spell(each)) for each in operations if not each.name]
        claims = Counter(name for _each, name in wanted)
        for each, name in wanted:
            if 0 < len(name) <= MAX_NAME_CHARS and claims[name] == 1 and name not in taken:
                each.name = name
                taken.add(name)


def _own_name(operation: Operation) -> str:
    name = "".join(filter(str.isprintable, as_text(operation.node.get("operationId"))))
    return name.lstrip("( ").rstrip()  # a name in parentheses stands for something other than a tool


def _name_with_route(operation: Operation) -> str:
    """`GET /orders/{id}` is get_orders_by_id."""
    route = re.findall(r"[^\W_]+", operation.path.replace("{", " by "))
    return "_".join(filter(None, [_own_name(operation), operation.method.lower(), *route]))


def _hashed_name(operation: Operation) -> str:
    digest = hashlib.sha256(ascii((operation.method, operation.path)).encode()).hexdigest()[:8]
    return f"{_name_with_route(operation)[: MAX_NAME_CHARS - 9]}_{digest}"
