"""`python -m jaxcade.experiments` is `jaxcade`."""

from jaxcade.experiments.cli import main

if __name__ == "__main__":
    main()
