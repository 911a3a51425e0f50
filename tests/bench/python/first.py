"""Loads a project, makes one decision and prints a line."""

import sys

from highwater import Guard

guard = Guard.load(sys.argv[1])
guard.open("sales", user="user", conversation="first").invoke("analyst")
print("allowed", flush=True)
