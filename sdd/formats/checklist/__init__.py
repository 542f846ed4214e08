"""What the `tasks.md` of Spec Kit, Kiro and OpenSpec have in common: steps with checkboxes, in an implied order."""
