import numpy as np
import polars as pl
import pytest
from samples import NINE, frame

import penchant
from penchant import PenchantError, read
from penchant.data.read import options_like, read_pairs

B = "user,item,rating\n" + NINE.replace(" ", "\n") + "\n"


def rows(source, **options):
    return read(source, **options).to_frame().rows()


def test_ids_keep_every_digit_through_a_model_file(saved, tmp_path):
    users = ["7", "4294967303", "9007199254740992", "9007199254740993", "98765432109876543210"]
    text = "user,item,rating\n" + "".join(f"{user},0155061224,5\n{user},155061224,3\n" for user in users)
    penchant.model("mean").fit(read(saved(text))).save(tmp_path / "m")
    data = penchant.load(tmp_path / "m").data
    assert data.users.values.to_list() == users
    assert data.items.values.to_list() == ["155061224", "0155061224"]


def test_files_give_text_and_frames_keep_their_type(saved):
    table = pl.read_csv(saved(B), schema_overrides={"user": pl.Int16})
    assert read(saved(B)).users.values.to_list() == ["1", "2", "3"]
    assert read(table).users.values.dtype == pl.Int16
    assert read(table).users.position("2") == read(saved(B)).users.position(2) == 1


def test_the_latest_rating_stands_and_counts_add_up(saved, caplog):
    text = "user,item,{},time\na,x,5,200\na,x,2,100\n"
    data = read(saved(text.format("rating")))
    assert data.to_frame().rows() == [("a", "x", 5, 200)]
    assert "Merged 1 line" in data.notices[0]
    assert data.notices[0] in caplog.text
    assert rows(saved(text.format("plays"))) == [("a", "x", 7, 200)]


def test_zero_is_a_rating(saved):
    data = read(saved(B + "4,10,0\n4,20,0\n"))
    assert (len(data), data.scale) == (11, (0, 5))
    assert options_like(data) == {"kind": "ratings", "zeros": "rating", "unrated": None}


def test_common_zeros_under_a_rare_one_need_an_option(saved):
    values = [0] * 60 + [1] + [5, 7, 8, 10] * 10
    path = saved("".join(f"u{n % 7};i{n};{value}\n" for n, value in enumerate(values)))
    with pytest.raises(PenchantError, match=r"59% of the ratings are 0.*--zeros rating or --zeros unrated"):
        read(path)
    assert len(read(path, zeros="rating")) == 101
    data = read(path, zeros="unrated")
    assert (len(data), data.scale) == (41, (1, 10))
    assert len(data.seen_by(np.arange(7)).columns) == 101
    assert options_like(data)["zeros"] == "unrated"


def one_each(values):
    return pl.DataFrame({"user": [n % 7 for n in range(len(values))], "item": range(len(values)), "rating": values})


@pytest.mark.parametrize(
    ("mark", "scale"), [(-1, [1, 4, 7, 10]), (-1, [0, 1, 3, 5]), (-1, [0.5, 3, 4, 5]), (99, [-9.5, -1, 0, 8.2])]
)
def test_a_value_that_may_mean_unrated_needs_an_option(mark, scale):
    table = one_each([float(value) for value in scale * 5 + [mark] * 12])
    with pytest.raises(PenchantError, match=rf"37.5% are {mark}, .*--unrated {mark}; if not, --unrated none"):
        read(table)
    assert len(read(table, unrated="none")) == 32
    data = read(table, unrated=mark)
    assert (len(data), data.scale, len(data.unrated.columns)) == (20, (scale[0], scale[-1]), 12)


@pytest.mark.parametrize("scale", [range(-10, 11), range(-2, 3), [-1, 1], [-1, 0, 1], [-1, 1, 2], range(-1, 9)])
def test_a_signed_scale_is_left_alone(scale):
    data = read(one_each(list(scale) * 20))
    assert (data.scale, data.notices) == ((scale[0], scale[-1]), ())


def test_a_model_remembers_what_means_unrated(saved, cli, tmp_path):
    path = saved(one_each([2, 6, 8, 10, -1] * 30).write_csv())
    cli("train", path, "--unrated", "-1", "-m", "baseline", "-o", tmp_path / "m")
    model = penchant.load(tmp_path / "m")
    for newcomer in (model.update([("you", 0, -1), ("you", 1, 8)]), model.for_history({0: -1, 1: 8})):
        assert newcomer.scorer.histories.to_frame().filter(user="you").rows() == [("you", "1", 8)]
        assert not {"0", "1"} & set(newcomer.recommend("you", 200)["item"])
    with pytest.raises(PenchantError, match="--unrated"):
        penchant.model("baseline").fit(one_each([2, 6, 8, 10] * 30)).update([(1, 0, -1)])


def test_columns_are_found_by_name_and_blanks_are_counted(saved):
    data = read(saved("Notes,Stars,Movie ID,CUSTOMER_ID\nx,4,10,1\ny,,20,1\nz,2,30,\nw,1,,2\n,,,\n"))
    assert data.to_frame().rows() == [("1", "10", 4)]
    assert data.shape == (1, 1)
    assert set(data.notices) == {f"Skipped 1 line with {what}." for what in ("no item", "no user", "a blank rating")}


@pytest.mark.parametrize("bad", ["five", "inf", "#DIV/0!", "4 stars", "1e300"])
def test_a_value_that_is_no_number_is_an_error_with_its_line(saved, bad):
    text = f'Report\n\nuser,item,rating,note\n1,10,5,"two\nlines"\n\n1,20,{bad},x\n'
    with pytest.raises(PenchantError, match=rf"data.csv, line 7: '{bad}' in rating"):
        read(saved(text))


def test_lines_are_counted_across_blocks(saved, small_blocks):
    body = "".join(f'{n},{n},3,"a\nb"\n' for n in range(300))
    with pytest.raises(PenchantError, match="line 602: 'five'"):
        read(saved(f"user,item,rating,note\n{body}1,2,five,\n"))


@pytest.mark.parametrize("late", ["007", "+7", '"007"', " 007", "x7"])
def test_an_unusual_id_late_in_a_long_file_stays_as_written(saved, small_blocks, late):
    body = "".join(f"{n},{n},3\n" for n in range(300))
    data = read(saved(f"user,item,rating\n{body}1,{late},4\n"))
    assert data.to_frame().filter(rating=4)["item"].to_list() == [late.strip('" ')]
    assert len(data.items) == 301


@pytest.mark.parametrize(
    ("text", "mend", "options"),
    [
        ("1,10,978300760,5\n2,20,978300761,3\n", "--time-column 3", {"time_column": 3}),
        ("1,10,2005-09-06,5\n2,20,2005-09-07,3\n", "--time-column 3", {"time_column": "3"}),
        ("1,5,1193\n2,3,661\n", "--value-column", {"value_column": 2}),
        ("1,5,10\n2,3,20\n1,5,30\n2,3,40\n1,5,50\n", "--value-column", {"value_column": 2}),
    ],
)
def test_swapped_columns_get_a_message_and_its_option_mends_them(saved, text, mend, options):
    with pytest.raises(PenchantError, match=f"taken to be user, item, rating and time.*{mend}"):
        read(saved(text))
    assert read(saved(text), **options).scale == (3, 5)


def test_options_name_unusual_columns(saved):
    path = saved("wer,was,wie\na,x,4\nb,x,2\n")
    with pytest.raises(PenchantError, match=r"'wer', 'was', 'wie'.*--user-column"):
        read(path)
    with pytest.raises(PenchantError, match=r"no column 'wars'\. Did you mean 'was'"):
        read(path, user_column="wer", item_column="wars")
    assert "--value-column 'wie'" in read(path, user_column="WER", item_column="was").notices[0]
    assert rows(path, user_column="wer", item_column="was", value_column="wie") == [("a", "x", 4), ("b", "x", 2)]
    assert rows(saved(B), value_column="none")[0] == ("1", "10", 1)


def test_a_misspelt_option_is_refused():
    with pytest.raises(PenchantError, match="Did you mean 'zeros'"):
        read(frame(NINE), zero="rating")
    with pytest.raises(PenchantError, match="ratings or implicit"):
        read(frame(NINE), kind="explicit")


@pytest.mark.parametrize(
    ("column", "values", "kind"),
    [
        ("rating", [1, 2, 5, 4], "ratings"),
        ("rating", [20, 100, 80, 0], "ratings"),
        ("rating", [-9.5, 3.2, 8], "ratings"),
        ("rating", [1, 2, 3, 4, 5] * 50 + [999], "ratings"),
        ("rating", [1, 1, 1], "implicit"),
        ("rating", [n**3 // 1000 + 1 for n in range(200)] + [90_000], "implicit"),
        ("quantity", [1, 2, 5, 4], "implicit"),
        ("value", [1, 2, 5, 4], "ratings"),
        ("value", [1] * 30 + [2] * 8 + [3, 7], "implicit"),
        ("value", [3, 40, 352_698], "implicit"),
    ],
)
def test_the_kind_is_inferred_and_can_be_overridden(column, values, kind):
    table = pl.DataFrame({"user": 1, "item": range(len(values)), column: pl.Series(values, dtype=pl.Float64)})
    other = "ratings" if kind == "implicit" else "implicit"
    assert (read(table).kind, read(table, kind=other).kind) == (kind, other)


@pytest.mark.parametrize("text", ["", "\n\n", "user,item,rating\n", "user,item,rating\n1,2,\n"])
def test_no_rows_is_a_plain_error(saved, text):
    with pytest.raises(PenchantError, match=r"data\.csv (is empty|has no rows)"):
        read(saved(text))


def test_a_rating_far_off_the_scale_is_pointed_out():
    table = pl.DataFrame({"user": 1, "item": range(101), "rating": [1, 2, 3, 4, 5] * 20 + [99]})
    assert "1 rating of 99" in read(table).notices[0]
    assert not read(table.head(100)).notices


def test_one_row_is_enough(saved):
    assert rows(saved("a,x,5")) == [("a", "x", 5)]
    assert rows(saved("ann,book\nbob,pen\n")) == [("ann", "book", 1), ("bob", "pen", 1)]


def test_a_blank_time_keeps_its_row(saved):
    data = read(saved("user,item,rating,date\na,x,5,\na,y,3,1970-01-03\nb,y,3,1970-01-02\n"))
    assert data.to_frame()["time"].to_list() == [86_400, 172_800, 86_400]
    assert "earliest time to 1 line" in data.notices[0]
    assert read(saved("user,item,rating,date\na,x,5,\n")).times is None


def test_a_simulated_column_labels_the_data(saved):
    assert read(saved("user,item,rating,simulated\n1,2,3,true\n")).simulated
    assert not read(saved("user,item,rating,simulated\n1,2,3,false\n")).simulated


def test_predict_takes_the_options_that_its_messages_name(saved, cli, tmp_path):
    penchant.model("item-mean").fit(saved(B)).save(tmp_path / "m")
    pairs = saved("who,item,date\n1,20,01/02/2024\n", "pairs.csv")
    assert "--user-column" in cli("predict", tmp_path / "m", pairs, fails=True).err
    assert "--date-order" in cli("predict", tmp_path / "m", pairs, "--user-column", "who", fails=True).err
    outcome = cli("predict", tmp_path / "m", pairs, "--user-column", "who", "--date-order", "dmy", "--format", "csv")
    assert outcome.out.splitlines()[1].startswith("1,20,")


def test_pairs_keep_every_row_in_order(saved):
    pairs = read_pairs(saved("item,user,date\n9,2.0,1970-01-02\n\n9,2.0,\n7,,1970-01-01\n"))
    assert pairs.rows() == [("2", "9", 86_400), ("2", "9", None), (None, "7", 0)]
    assert read_pairs(saved("2,9,five\n1,7,\n")).rows() == [("2", "9"), ("1", "7")]
    assert read_pairs(saved("2,9,1134950400\n")).rows() == [("2", "9", 1134950400)]
    assert read_pairs([(1, "a"), ("x", "b")]).rows() == [("1", "a"), ("x", "b")]
    assert read_pairs(read(frame(NINE))).shape == (9, 2)
    assert read_pairs([]).is_empty()
