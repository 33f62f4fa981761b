"""`python -m dpcore` is the `dpcore` command."""

from dpcore.cli import main

if __name__ == "__main__":
    main()
