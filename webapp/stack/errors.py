import click


class StackError(click.ClickException):
    """The stack cannot start. The message states the cause and, if possible, how to fix it."""
