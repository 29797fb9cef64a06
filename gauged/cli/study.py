import click


@click.group()
def study() -> None:
    """Replicate published studies on your own history."""
