"""The `street2shop` command."""

from pkgutil import resolve_name

import click

# Maps each command's name to its import path and summary. A command's module is imported only when the
# command runs, so that --help and usage errors are fast. The commands import models inside their functions,
# because Django can be set up only after `connection` has found the database.
COMMANDS = {
    "up": ("webapp.cli.up:up_command", "Run the whole stack in the foreground."),
    "web": ("webapp.cli.up:web_command", "Run only the web server, as one of several hosts."),
    "worker": ("webapp.cli.up:worker_command", "Run only the workers, as one of several hosts."),
    "import": ("webapp.cli.imports:import_command", "Import a directory, a ZIP archive or a product feed."),
    "imports": ("webapp.cli.import_jobs:imports_group", "List imports, undo one, or save its failed rows."),
    "feeds": ("webapp.cli.feeds:feeds_group", "List the synced feeds, or change a feed's URL."),
    "status": ("webapp.cli.status:status_command", "Show product counts and indexing progress."),
    "relearn": ("webapp.cli.relearn:relearn_command", "Retrain the learned models now."),
    "export-log": ("webapp.cli.export_log:export_log_command", "Export searches and clicks to a CSV file."),
    "reindex": ("webapp.cli.reindex:reindex_command", "Analyse all photos again, without downtime."),
    "backup": ("webapp.cli.backups:backup_command", "Save the database, photos and models in one file."),
    "restore": ("webapp.cli.backups:restore_command", "Restore a backup into S2S_HOME."),
    "key": ("webapp.cli.keys:key_group", "Manage API keys."),
    "shop": ("webapp.cli.accounts:shop_group", "Add another shop."),
    "reset-password": ("webapp.cli.accounts:reset_password_command", "Reset an administrator's password."),
    "evaluate": ("webapp.cli.evaluate:evaluate_command", "Measure search quality on a labelled dataset."),
    "bench": ("webapp.cli.bench:bench_group", "Benchmark the compressed index at any size."),
}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return resolve_name(COMMANDS[cmd_name][0]) if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="street2shop")
def main() -> None:
    """Search a shop's catalogue with a photo of clothes seen on the street."""
