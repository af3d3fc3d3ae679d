#!/usr/bin/env python3
"""Run Django's management commands against the stack that is running in S2S_HOME."""

import os

from django.core.management import execute_from_command_line

if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "webapp.settings"
    execute_from_command_line()
