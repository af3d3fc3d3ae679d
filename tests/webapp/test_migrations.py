from django.core.management import call_command


def test_migrations_match_models(db, capsys):
    call_command("makemigrations", "--dry-run", "--no-input")
    assert capsys.readouterr().out == "No changes detected\n"
