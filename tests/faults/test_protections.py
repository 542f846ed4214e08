from tests.faults import ROOT, protections


def test_each_protection_names_code_and_a_test_that_exist():
    for protection in protections():
        file, _, name = protection["test"].partition("[")[0].partition("::")
        assert (ROOT / protection["file"]).read_text().count(protection["remove"]) == 1, protection
        assert f"def {name}(" in (ROOT / file).read_text(), protection
