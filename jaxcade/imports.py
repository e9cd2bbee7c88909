"""The five packages lie beside this one in a checkout, where Python would also find them by their short names."""


def refuse_short_name(name: str) -> None:
    """Keeps a package from being loaded a second time, with classes that differ from jaxcade's own."""
    if "." not in name:
        raise ImportError(
            f"write `from jaxcade import {name}` or `from jaxcade.{name} import ...`, not `import {name}`"
        )
