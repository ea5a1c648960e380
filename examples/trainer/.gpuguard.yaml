# This file makes the folder a project of its own. Nothing else is needed.
infer: true
