"""A folder or a pattern gives every table once, in natural order, or names the file that it cannot read."""

import datetime
import os

import pandas as pd
import pytest

import gradwalk as gw

TABLE = pd.DataFrame({"g": [*"ab"] * 3, "x": [1.5, 2, 4, 3, 7, 5], "y": [1, 3, 2, 6, 9, 4]})


def test_parts_are_in_natural_order(save, tmp_path):
    for part in range(12):
        save(f"x,y\n{part},1\n", f"part.{part}.csv")
    for source in (tmp_path, tmp_path / "*.csv"):
        assert gw.read(source)["x"].tolist() == [*range(12)]


def test_no_table_is_skipped_for_its_format(save, tmp_path):
    TABLE.to_csv(tmp_path / "a.txt", index=False)
    TABLE.to_excel(tmp_path / "b.xlsx", index=False)
    TABLE.to_stata(tmp_path / "c.dta", write_index=False)
    TABLE.to_json(tmp_path / "part-00000.json", orient="records", lines=True)
    TABLE.to_parquet(tmp_path / "000000_0")
    for other in ("README.txt", "LICENSE", "plot.png", "_SUCCESS", ".a.txt.crc", "~$b.xlsx", "model.json"):
        save("no table", other)
    save("", "part-00001.json")
    assert len(gw.read(tmp_path)) == 5 * len(TABLE)
    save(b"ORC" + bytes(100), "d.orc")
    with pytest.raises(ValueError, match=r"'d.orc'.*binary format"):
        gw.read(tmp_path)


def test_links_double_nothing_and_a_dead_one_is_named(save, tmp_path):
    save(TABLE.to_csv(index=False), "year=2024/a.csv")
    for link, target in (("latest", "year=2024"), ("year=2024/0.csv", "a.csv"), ("year=2024/up", "..")):
        os.symlink(target, tmp_path / link)
    for source in (tmp_path, tmp_path / "*"):
        assert gw.read(source)["year"].tolist() == [2024] * len(TABLE)
    os.symlink("moved.csv", tmp_path / "dead.csv")
    with pytest.raises(FileNotFoundError, match=r"dead\.csv"):
        gw.read(tmp_path)


def test_an_unreadable_folder_is_named(save, tmp_path):
    save(TABLE.to_csv(index=False), "open/a.csv")
    (tmp_path / "locked").mkdir(mode=0)
    if os.access(tmp_path / "locked", os.R_OK):
        pytest.skip("this user can read any folder")
    with pytest.raises(PermissionError, match="locked"):
        gw.read(tmp_path)


def test_a_delta_table_is_refused(save, tmp_path):
    save("{}", "_delta_log/0.json")
    with pytest.raises(ValueError, match="Delta"):
        gw.read(tmp_path)


@pytest.mark.parametrize("pattern", ["g=b*", "g=b*/*.parquet", "g=b/*.parquet", "g=b"])
def test_one_partition_keeps_its_column(tmp_path, pattern):
    TABLE.to_parquet(tmp_path, partition_cols=["g"])
    assert gw.fit(tmp_path).predict(tmp_path / pattern) == pytest.approx(gw.fit(TABLE).predict(TABLE[1::2]))


def test_files_may_type_a_column_differently(save, tmp_path):
    first = {"day": [datetime.date(2024, 1, 31)], "n": [7], "y": [1.0]}
    pd.DataFrame(first).to_parquet(tmp_path / "a.parquet")
    save('day,n,y\n2024-02-01,"1,200.5",2\n2024-02-02,3,3\n', "b.csv")
    frame = gw.read(tmp_path)
    assert frame["day"].tolist() == ["2024-01-31", "2024-02-01", "2024-02-02"]
    assert frame["n"].tolist() == [7, 1200.5, 3]
    assert gw.fit(tmp_path, features="day").weights == pytest.approx([1])
