import click


@click.group()
def experiment() -> None:
    """Find out whether a setting helps, by a randomised crossover."""
