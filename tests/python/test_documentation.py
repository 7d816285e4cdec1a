"""Every public function has a docstring and types: its own annotations, or a stub that agrees."""

import ast
import importlib
import inspect
from pathlib import Path

import pytest

import lanewise as lw

PACKAGE = Path(lw.__file__).parent
STUBS = {
    node.name: node
    for path in PACKAGE.glob("*.pyi")
    for node in ast.parse(path.read_text()).body
    if isinstance(node, ast.FunctionDef)
}
MODULES = [lw, *(importlib.import_module(f"lanewise.{x.stem}") for x in PACKAGE.glob("[a-z]*.py"))]
NATIVE = {name: value for name, value in vars(lw._native).items() if inspect.isbuiltin(value)}


def members(owner):
    """A class's methods and properties, with those that it inherits from the package."""
    for base in owner.__mro__:
        if base.__module__.startswith("lanewise"):
            for name, member in vars(base).items():
                function = getattr(member, "fget", getattr(member, "__func__", member))
                if inspect.isfunction(function) and not name.startswith("_"):
                    yield f"{owner.__name__}.{name}", function


def public_objects():
    for module in MODULES:
        for name in module.__all__:
            value = getattr(module, name)
            if callable(value):
                yield f"{module.__name__}.{name}", value
            if inspect.isclass(value):
                yield from members(value)


PUBLIC = dict(public_objects())


def stub_parameters(stub):
    """(name, is keyword-only, default) for each parameter."""
    given = stub.args
    positional = given.posonlyargs + given.args
    defaults = [None] * (len(positional) - len(given.defaults)) + given.defaults
    return [
        (
            parameter.arg,
            parameter in given.kwonlyargs,
            inspect.Parameter.empty if default is None else ast.literal_eval(default),
        )
        for parameter, default in zip(
            positional + given.kwonlyargs, defaults + given.kw_defaults, strict=True
        )
    ]


def test_the_search_finds_each_kind():
    assert {"lanewise.sort", "lanewise.bz2.open", "HashMap.find", "Score.notes"} <= set(PUBLIC)


def test_everything_public_has_a_docstring():
    assert [name for name, value in PUBLIC.items() if not (value.__doc__ or "").strip()] == []


def test_python_functions_are_annotated():
    for name, value in PUBLIC.items():
        if inspect.isfunction(value):
            parameters = set(inspect.signature(value).parameters) - {"self", "cls"}
            assert {*parameters, "return"} <= set(inspect.get_annotations(value)), name


def test_native_functions_and_stubs_pair_off():
    assert set(NATIVE) == set(STUBS)


@pytest.mark.parametrize("name", [name for name in NATIVE if not name.startswith("_")])
def test_the_stub_has_the_real_signature(name):
    stub = STUBS[name]
    real = inspect.signature(NATIVE[name]).parameters.values()
    assert stub_parameters(stub) == [(x.name, x.kind == x.KEYWORD_ONLY, x.default) for x in real]
    assert stub.returns
    assert all(node.annotation for node in ast.walk(stub.args) if isinstance(node, ast.arg))
