"""A small plan in each format whose steps are not a table's rows."""

SPECKIT = """# Tasks: Shelf

## Phase 1: Setup
- [X] T001 Make the package in `shelf/__init__.py`
- [ ] T002 [P] Add a loader in shelf/load.py
- [ ] T003 [P] Add a saver in `shelf/save.py`, not ../outside/a.py or /etc/b.py

## Phase 2: User Story 1 - Lend a book
### Tests (write first)
- [ ] **T004** [P] [US1] Test lending in tests/test_lend.py
### Implementation
- [ ] T005 [US1] Lend in shelf/lend.py. Depends
  on T002–T003.
- [~] T005a [US1] Lend by post

## Phase 3: User Story 2 - Find a book
- [ ] T006 [US2] Search in shelf/find.py

## Phase 4: User Story 3 - Remind
- [ ] T007 [US3] Send reminders from shelf/remind.py

## Phase 5: Polish
- [ ] T008 Log each action

## Dependencies
- **User Story 2**: Can start after Setup, with no dependencies on US1
- **User Story 3**: Depends on US1

## Notes
- [P] tasks touch different files
```
- [ ] T099 Only an example
```
"""
KIRO = """# Implementation Plan

- [-] 1. Catalogue
  - [x] 1.1 Book model
  - [ ] 1.2 Author model
    - Keep both names
    - _Requirements: 1.1_
  - [ ]* 1.10 Property test of names
- [ ] 2. Checkpoint - Ensure all tests pass
- [ ] 3. Loans
  - [ ] 3.1 Loan model
  - [ ] 3.2 Fines

## Task Dependency Graph
```json
{"waves": [{"id": 0, "tasks": ["1.1", "1.2"]}, {"id": 1, "tasks": ["1.10"]}, {"id": 2, "tasks": ["3.1", "3.2"]}]}
```
"""
OPENSPEC = """## 1. Storage
- [ ] 1.1 Add the column
- [ ] 1.2 Fill it
  - [ ] Old rows too

## 2. Command
- [ ] Add `shelf due`
- [x] Name it

## Dependencies
- Task 1.1 depends on 1.2
"""
HEADED = """# Tasks: Shelf

### SH-001: Models
- **Status**: Complete
- **Dependencies**: None
- [x] A book has a title

### SH-002: Loans
- **Status**: In Progress
- **Dependencies**: SH-001
- [ ] A book can be lent
"""
STORY = """# Story {id}: Shelf {id}

{status}

## Story
As a reader, I want books.

## Acceptance Criteria
1. It lists books
   - by title
2. It counts them

## Tasks / Subtasks
- [ ] Write it

## QA Results
- [ ] Some day
"""
BMAD = {
    "1-1-list.md": STORY.format(id="1.1", status="## Status\nDone"),
    "1-2-count.md": STORY.format(id="1.2", status="Status: ready-for-dev"),
    "1-10-sort.md": STORY.format(id="1.10", status="| Field | Value |\n|---|---|\n| **Status** | 🔄 Draft |"),
    "validation-report-1-2.md": STORY.format(id="1.2", status=""),
    "sprint-status.yaml": "development_status:\n  epic-1: in-progress\n"
    "  1-2-count: ready-for-dev  # next\n  1-3-lend: backlog\n",
}
PLANS = {
    "speckit": {"tasks.md": SPECKIT},
    "kiro": {"tasks.md": KIRO},
    "openspec": {"tasks.md": OPENSPEC},
    "headed": {"tasks.md": HEADED},
    "bmad": BMAD,
}
