"""Which of the package's code a function can reach, in a form that only a real change alters.

Names are followed from definition to definition, so the rest of a file does not count. Nor do
comments, docstrings, annotations, error messages, layout, or the version of Python.
"""

import ast
import re
from collections.abc import Container, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

IGNORED_FIELDS = {"annotation", "returns", "kind", "ctx", "exc"}
PACKAGE = Path(__file__).parents[1]
# Read once, like the code that runs, which an edit under a live notebook does not change either.
SOURCES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): (
        path.read_text("utf-8")
    )
    for path in PACKAGE.rglob("*.py")
}


def reach(
    roots: Iterable[str],
    named: Mapping[str, str],
    skipped: Container[str] = (),
    sources: Mapping[str, str] = SOURCES,
) -> dict[str, list]:
    """The syntax of each definition that the dotted names in `roots` lead to.

    named: the definition that a string stands for, where code looks one up by name.
    A class without bases brings only those of its methods whose names the reached code uses.
    """
    found: dict[str, list] = {}
    methods: dict[str, tuple[str, ast.FunctionDef]] = {}
    waiting, words = list(roots), set[str]()

    def read(node: Any, module: str) -> Any:
        """The node as plain lists, with a note of every name in it."""
        if isinstance(node, list):
            return [read(part, module) for part in node]
        if isinstance(node, ast.Name | ast.Attribute):
            waiting.append(f"{module}.{ast.unparse(node)}")
        if isinstance(node, ast.Attribute):
            words.add(node.attr)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            words.add(node.value)
            waiting.append(named.get(node.value, ""))
        elif not isinstance(node, ast.AST):
            return ascii(node)
        return [type(node).__name__, *([key, read(part, module)] for key, part in _fields(node))]

    while waiting:
        module, name, nodes = _resolve(waiting.pop(), sources)
        if name and name not in found and name not in skipped:
            match nodes:
                case [ast.ClassDef(bases=[], body=body, decorator_list=decorators)]:
                    own = [part for part in body if isinstance(part, ast.FunctionDef)]
                    methods |= {f"{name}.{part.name}": (module, part) for part in own}
                    nodes = decorators + [p for p in body if p not in own and not _is_idle(p)]
            found[name] = read(nodes, module)
        for name, (module, method) in [] if waiting else list(methods.items()):
            if method.name in words or method.name.startswith("__"):
                found[name] = read(methods.pop(name)[1], module)
                waiting.append("")  # so that the other methods are looked over once more
    return found


def _resolve(dotted: str, sources: Mapping[str, str]) -> tuple[str, str, list]:
    """The module, full name and statements that define a name. Another package's is only named."""
    module, rest = dotted, list[str]()
    while module and module not in sources:
        module, _, last = module.rpartition(".")
        rest.insert(0, last)
    if not module or not rest:
        return "", "" if module else dotted, []
    imported, defined = _names_in(sources[module])
    if rest[0] in defined:
        return module, f"{module}.{rest[0]}", defined[rest[0]]
    target = ".".join([imported[rest[0]], *rest[1:]]) if rest[0] in imported else ""
    return _resolve("" if target == dotted else target, sources)


@cache
def _names_in(source: str) -> tuple[dict[str, str], dict[str, list[ast.stmt]]]:
    """What a module imports, inside its functions too, and the statements that set its names."""
    tree, imported, defined = ast.parse(source), dict[str, str](), dict[str, list[ast.stmt]]()
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            imported |= {a.asname or a.name: f"{node.module}.{a.name}" for a in node.names}
        elif isinstance(node, ast.Import):
            imported |= {a.asname or a.name: a.name for a in node.names}
    for node in tree.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            defined.setdefault(node.name, []).append(node)
            continue
        for target in ast.walk(node):
            if isinstance(getattr(target, "ctx", None), ast.Store):  # as in `a = 1` and `a[0] = 1`
                defined.setdefault(re.split(r"\W", ast.unparse(target))[0], []).append(node)
    return imported, defined


def _fields(node: ast.AST) -> Iterator[tuple[str, Any]]:
    """The fields that bear on what code does. Newer Pythons add fields, but leave them empty."""
    for name, value in ast.iter_fields(node):
        if isinstance(value, list):
            value = [part for part in value if not _is_idle(part, node)]
        if name not in IGNORED_FIELDS and value is not None and value != []:
            yield name, value


def _is_idle(part: Any, parent: ast.AST | None = None) -> bool:
    """Whether this is a docstring, an import, or the padding that some Pythons put in f-strings."""
    if isinstance(part, ast.Expr):
        return isinstance(part.value, ast.Constant)
    is_padding = isinstance(parent, ast.JoinedStr) and getattr(part, "value", None) == ""
    return is_padding or isinstance(part, ast.Import | ast.ImportFrom)
