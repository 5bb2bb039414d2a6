"""Read a YAML or JSON file that a person wrote, and explain its first fault in their terms."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from capture.errors import UserError
from testbed.planning.names import suggest

MAX_BYTES = 256 * 1024
MAX_JSON_BYTES = 32 << 20
MAX_DEPTH = 12
_NO_BREAK = "\N{NO-BREAK SPACE}".encode()
Model = TypeVar("Model", bound=BaseModel)


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, where YAML would silently keep the last, and runaway structures."""

    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        mark = self.peek_event().start_mark  # type: ignore[no-untyped-call]
        if self.check_event(yaml.AliasEvent):
            raise yaml.MarkedYAMLError(problem="aliases are not supported", problem_mark=mark)
        if self.depth >= MAX_DEPTH:
            raise yaml.MarkedYAMLError(problem=f"nested over {MAX_DEPTH} deep", problem_mark=mark)
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        if isinstance(node, yaml.MappingNode):
            seen = set()
            for key, _ in node.value:
                if str(key.value) in seen:
                    problem = f"{key.value!r} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(str(key.value))
        return node


def _whole_number(loader: _Loader, node: yaml.ScalarNode) -> int:
    """0120 is 120, as in YAML 1.2, and not octal."""
    return (
        int(node.value)
        if re.fullmatch(r"[-+]?\d+", node.value)
        else loader.construct_yaml_int(node)
    )


def _truth_or_word(loader: _Loader, node: yaml.ScalarNode) -> bool | str:
    """`no` and `on` stay words, as in YAML 1.2. A field of yes or no still understands them."""
    return {"true": True, "false": False}.get(node.value.lower(), str(node.value))


_Loader.add_constructor("tag:yaml.org,2002:int", _whole_number)
_Loader.add_constructor("tag:yaml.org,2002:bool", _truth_or_word)


def read_document(path: Path, model: type[Model]) -> Model:
    """Load `path` as `model`."""
    return validate(read_mapping(path), model, str(path))


def read_mapping(path: Path) -> dict[str, Any]:
    """A file's `name: value` lines, unchecked."""
    is_json = path.suffix.lower() == ".json"
    if path.stat().st_size > (limit := MAX_JSON_BYTES if is_json else MAX_BYTES):
        raise UserError(f"{path} is over the limit of {limit // 1024:,} KiB")
    data = _read_json(path) if is_json else _read_yaml(path)
    if not isinstance(data, dict):
        raise UserError(f"{path} must hold `name: value` lines, such as `duration: 180`")
    return data


def _read_json(path: Path) -> Any:
    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            ((twice, _),) = Counter(key for key, _ in pairs).most_common(1)
            raise UserError(f"{path}: {twice!r} is given twice")
        return found

    try:
        return json.loads(path.read_bytes(), object_pairs_hook=mapping)
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {error.lineno}: it is not JSON: {error.msg}") from error
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not JSON in UTF-8: {error}") from error


def _read_yaml(path: Path) -> Any:
    try:
        return yaml.load(content := path.read_bytes(), _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = "; the file has a no-break space, which YAML does not take for a space"
        raise UserError(f"{path}{line}: {error.problem}{hint * (_NO_BREAK in content)}") from error
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(f"{path} is not YAML in UTF-8: {str(error).splitlines()[0]}") from error


def validate(data: dict[str, Any], model: type[Model], source: str) -> Model:
    """Check `data`, naming the source, the field and the nearest valid name in any error."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A mistyped key also leaves a field missing, and a range fails as a plain number too.
        fault = min(error.errors(), key=_telling_first)
        field = _field(fault["loc"], data, fault["type"] == "missing")
        raise UserError(": ".join(filter(None, (source, field, _explain(fault, model))))) from error


def _telling_first(fault: ErrorDetails) -> tuple[bool, bool]:
    return fault["type"] != "extra_forbidden", fault["type"].endswith("_type")


def _field(location: tuple[int | str, ...], data: Any, missing: bool) -> str:
    """The path as the file has it, without the names of the types that were tried."""
    path = ""
    for step in location:
        if isinstance(data, list) and isinstance(step, int) and step < len(data):
            path, data = f"{path}[{step}]", data[step]
        elif isinstance(data, dict) and (step in data or (missing and step is location[-1])):
            path, data = f"{path}.{step}", data.get(step)
    return path.lstrip(".")


def _explain(fault: ErrorDetails, model: type[BaseModel]) -> str:
    context = fault.get("ctx", {})
    match fault["type"]:
        case "extra_forbidden":
            return f"no such field; {suggest(fault['loc'][-1], _fields_at(fault['loc'], model))}"
        case "union_tag_invalid" | "literal_error":
            word = context.get("tag", fault["input"])
            choices = (context.get("expected_tags") or context["expected"]).split("'")[1::2]
            return f"{word!r} is unknown; {suggest(word, choices)}"
        case "union_tag_not_found":
            return "it needs a `kind`"
        case "missing":
            return "this is required"
    message = fault["msg"].removeprefix("Value error, ")
    found = f" (it is {str(fault['input'])[:60]})" if fault["loc"] else ""
    return f"{message[0].lower()}{message[1:]}{found}"


def _fields_at(location: tuple[int | str, ...], model: type[BaseModel]) -> list[str]:
    """The valid keys of the mapping in which an unknown key was found."""
    schema = root = model.model_json_schema()
    for step in location[:-1]:
        if isinstance(step, int):
            schema = schema["items"]
        elif "discriminator" in schema:
            schema = {"$ref": schema["discriminator"]["mapping"][step]}
        else:
            schema = schema["properties"][step]
        schema = schema.get("anyOf", [schema])[0]
        if "$ref" in schema:
            schema = root["$defs"][schema["$ref"].rpartition("/")[2]]
    return list(schema["properties"])
