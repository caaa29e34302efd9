import json
import os
import shutil

import pytest

from streaming_glm import files
from streaming_glm.errors import DataError, SettingsError
from streaming_glm.files import ledger


def names(*inputs, **options):
    return [os.path.basename(f.location) for f in files.find(inputs, files.ReadOptions(**options))]


def test_folders_and_globs_give_each_data_file_once_in_natural_order(save, tmp_path, caplog):
    for name in ["p10.csv", "p9.csv", "sub/q.csv", "_SUCCESS", ".p9.csv.crc", "_temporary/r.csv"]:
        save("y\n1\n", name)
    save("notes", "README.md")
    assert names(tmp_path) == ["p9.csv", "p10.csv", "q.csv"]
    assert "README.md" in caplog.text
    assert names(tmp_path / "p*.csv", tmp_path / "p9.csv") == ["p9.csv", "p10.csv"]
    assert names(tmp_path / "**" / "q.csv") == names(f"file://{tmp_path}/sub") == ["q.csv"]
    assert names(save("y\n1\n", "copy [2]/a.csv")) == ["a.csv"]


def test_unclear_folders_are_refused(save, tmp_path):
    with pytest.raises(DataError, match="does not exist"):
        names(tmp_path / "absent")
    with pytest.raises(DataError, match="No data files"):
        names(tmp_path / "*.csv")
    with pytest.raises(SettingsError, match="--format"):
        names(save("y\n1\n", "plain/part-0"))
    assert names(tmp_path / "plain", format="csv") == ["part-0"]
    save("", "mixed/a.csv"), save("", "mixed/a.parquet")
    with pytest.raises(SettingsError, match="both csv and parquet"):
        names(tmp_path / "mixed")
    with pytest.raises(DataError, match="Delta"):
        names(save("", "delta/_delta_log/0.json").parents[1])


def test_a_file_listed_by_another_keeps_its_partitions(save, tmp_path):
    def under(name):
        return files.file_under(str(tmp_path), str(save("y\n1\n", name)), files.ReadOptions())

    assert under("year=2024/a.csv").partitions == (("year", "2024"),)
    assert [under(name) for name in ("a.csv.tmp", "_temporary/a.csv", "README")] == [None] * 3


@pytest.fixture
def provenance(save, tmp_path):
    save("y\n1\n", "in/a.csv"), save("", "in/empty.csv")
    learned = ledger.entries(files.find([tmp_path / "in"]))
    return json.loads(json.dumps(ledger.recorded({}, learned)))


def new_in(folder, provenance):
    return [
        os.path.basename(f.location) for f in ledger.unlearned(provenance, files.find([folder]))
    ]


def test_only_new_files_are_unlearned(save, tmp_path, provenance):
    os.utime(tmp_path / "in/a.csv", (1, 1))
    save("y\n1\n", "in/equal.csv"), save("y\n2\n", "in/empty.csv")
    assert new_in(tmp_path / "in", provenance) == ["empty.csv", "equal.csv"]


def test_a_copied_folder_or_renamed_file_is_not_new(tmp_path, provenance):
    assert new_in(shutil.copytree(tmp_path / "in", tmp_path / "copy"), provenance) == []
    os.rename(tmp_path / "in/a.csv", tmp_path / "in/b.csv")
    assert new_in(tmp_path / "in", provenance) == []


@pytest.mark.parametrize("content", ["y\n2\n", "y\n1\n2\n", ""])
def test_a_changed_file_is_refused(save, tmp_path, provenance, content):
    os.utime(save(content, "in/a.csv"), (1, 1))
    with pytest.raises(DataError, match="a.csv has changed"):
        new_in(tmp_path / "in", provenance)


def test_a_file_that_grew_while_it_was_read_is_not_recorded(save):
    found = files.find([save("y\n1\n")])
    save("y\n1\n2\n")
    with pytest.raises(DataError, match="changed while it was read"):
        ledger.entries(found)


def test_a_large_file_with_a_new_date_is_refused_until_the_date_is_restored(tmp_path):
    path = tmp_path / "large.csv"
    path.write_text("x\n" + "1\n" * (9 << 20))
    provenance, date = ledger.recorded({}, ledger.entries(files.find([str(path)]))), path.stat()
    os.utime(path, (0, 0))
    with pytest.raises(DataError, match="may have changed"):
        ledger.unlearned(provenance, files.find([str(path)]))
    os.utime(path, ns=(date.st_atime_ns, date.st_mtime_ns))
    assert ledger.unlearned(provenance, files.find([str(path)])) == []
