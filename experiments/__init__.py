"""A script for each algorithm, the `jaxcade` command, and run folders. It offers no names to import."""

__all__: list[str] = []
