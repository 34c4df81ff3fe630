"""A shop's log, and the lists and summaries that go with it."""

import json

import polars as pl
import pytest

import penchant
from penchant import PenchantError, read
from penchant.data.item_lists import read_item_list

LOG = """Invoice,StockCode,Description,Quantity,InvoiceDate,CustomerID
1,10,RED MUG,2,2024-01-05,7.0
1,10,RED MUG,1,2024-01-05,7.0
1,20,OLD LAMP,1,2024-01-05,7.0
1,POST,Postage,1,2024-01-05,7.0
C2,20,damaged,-1,2024-01-09,7.0
3,10,,4,2024-08-01,7.0
4,10,red mug?,1,2024-08-02,
4,30,CARRIAGE CLOCK,1,2024-08-02,
5,20,OLD LAMP,1,2024-02-01,8.0
5,POST,Postage,1,2024-08-01,8.0
"""


def test_a_log_keeps_baskets_nets_returns_and_titles_its_items(saved):
    data = read(saved(LOG))
    assert data.to_frame().drop("time").rows() == [("7", "10", 7), ("7", "POST", 1), ("8", "20", 1), ("8", "POST", 1)]
    assert data.unrated.row(0)[0].tolist() == [data.items.position(20)]
    assert data.titles.to_list() == ["RED MUG", "OLD LAMP", "CARRIAGE CLOCK", "Postage"]
    assert data.log.orders[data.log.users < 0].tolist() == [4, 4]
    assert len(set(data.log.orders)) == 5
    said = " ".join(data.notices)
    for words in ("2 anonymous lines", "1 return", "16.7% of purchases are repeats", "--repeats"):
        assert words in said


def test_an_order_has_the_same_number_in_any_file(saved):
    whole = read(saved(LOG)).log.orders
    header, *lines = LOG.splitlines()
    assert read(saved("\n".join([header, *lines[6:]]))).log.orders.tolist() == whole[6:].tolist()


def test_without_orders_anonymous_lines_are_skipped(saved):
    data = read(saved(LOG), order_column="none")
    assert "Skipped 2 lines with no user." in data.notices
    assert data.items.position(30) == -1


def test_a_return_alone_is_never_liked(saved):
    assert read(saved("user,item,quantity\na,x,3\na,y,-3\n")).to_frame().rows() == [("a", "x", 3)]


def test_excluded_items_stay_out_through_updates(saved, cli, tmp_path):
    path, model = saved(LOG), tmp_path / "m"
    outcome = cli("train", path, "-m", "popular", "--exclude-items", "POST,PSOT", "-o", model)
    assert "Left out 2 lines" in outcome.err
    assert "'PSOT'" in outcome.err
    updated = penchant.load(model).update(saved("user,item\n9,POST\n9,30\n", "new.csv"))
    assert updated.data.items.values.to_list() == ["10", "20", "30"]
    assert read(read(path), exclude_items=saved("POST\n", "list.txt")).items.values.to_list() == ["10", "20", "30"]


def test_inspect_points_out_dormant_items_and_non_products(saved, cli, tmp_path):
    facts = json.loads(cli("inspect", saved(LOG), "--format", "json").out)
    assert [facts[name] for name in ("kind", "users", "items", "interactions", "orders")] == ["implicit", 2, 4, 4, 4]
    assert [(row["item"], row["last_time"]) for row in facts["most_popular_dormant_items"]] == [("20", "2024-02-01")]
    assert [row["item"] for row in facts["likely_non_products"]] == ["POST"]
    cli("inspect", saved(LOG), "--list", "non-products", "-o", tmp_path / "out.csv")
    assert read_item_list(tmp_path / "out.csv") == ["POST"]


def test_inspect_shows_ratings_and_models(saved, cli, tmp_path):
    path = saved("user,item,rating\n1,1,5\n1,2,4\n2,1,3\n2,2,\n")
    facts = json.loads(cli("inspect", path, "--format", "json").out)
    assert (facts["kind"], facts["mean"], facts["notices"]) == ("ratings", 4, ["Skipped 1 line with a blank rating."])
    cli("train", path, "-m", "svd", "--set", "factors=3", "-o", tmp_path / "m")
    facts = json.loads(cli("inspect", tmp_path / "m", "--format", "json").out)
    assert (facts["model"], facts["settings"]["factors"], facts["interactions"]) == ("svd", 3, 3)
    assert facts["learning_curve"][0]["epoch"] == 1
    assert "learning curve" in cli("inspect", tmp_path / "m").out
    assert "is a Penchant model file" in cli("prepare", tmp_path / "m", "-o", tmp_path / "p", fails=True).err


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("POST\n22423\n\nBANK CHARGES\n22423.0\n", ["POST", "22423", "BANK CHARGES"]),
        ("StockCode\n007\n8\n", ["007", "8"]),
        ("book\npen\n", ["pen", "book"]),
        ("1, 2, 3\n", ["1", "2", "3"]),
        ("Name;SKU;Stock\nMug;1;3\nPot;2;0\nLid;3;\nMug;1;0\nPan;4;-1\n", ["1"]),
        ("item,in stock\n1,yes\n2,no\n3,Out of stock\n4,TRUE\n", ["1", "4"]),
        ("a,2\nb,0\n", ["a"]),
        ("a,yes\nb,no\n", ["a"]),
        ("[1, 2]", ["1", "2"]),
        ("SKU,Name,In stock?,Stock\na,Mug,1,\nb,Cap,1,0\nc,Hat,0,\nd,Pot,1,3\n", ["a", "d"]),
        ("Variant SKU,Variant Inventory Qty\na,0\nb,3\n", ["b"]),
        ("sku,stock status\na,instock\nb,outofstock\n", ["a"]),
        ("item,title\n1,Mug\n", ["1"]),
        ("item\n", []),
        ("", []),
    ],
)
def test_lists_of_items(saved, text, ids):
    assert read_item_list(saved(text)) == ids


def test_a_column_that_may_be_the_stock_is_pointed_out(saved, caplog):
    assert read_item_list(saved("sku,Warehouse qty\na,0\n")) == ["a"]
    assert "If Warehouse qty holds the stock" in caplog.text


@pytest.mark.parametrize("numbers", [(1, 2, 1), (71, 72, 73)])
def test_the_numbers_of_an_orders_lines_are_never_taken_for_items(saved, numbers):
    log = saved("Order ID,Email,Item #,SKU\n1,a,{},MUG\n1,a,{},CAP\n2,b,{},CAP\n".format(*numbers))
    with pytest.raises(PenchantError, match="--item-column 'SKU'"):
        read(log)
    assert read(log, item_column="SKU").to_frame()["item"].to_list() == ["CAP", "MUG", "CAP"]
    assert len(read(saved("Order ID,Email,Item #,SKU\n1,a,1,MUG\n1,a,2,CAP\n2,b,1,MUG\n")).items) == 2


@pytest.mark.parametrize(("columns", "counts"), [("Qty,Rate", [2, 1]), ("Price,Weight (kg)", [1, 1])])
def test_a_products_price_or_mass_is_no_rating_or_count(saved, columns, counts):
    data = read(saved(f"Invoice,Customer,Product,{columns}\n1,a,x,2,4.5\n2,b,x,1,4.5\n"))
    assert data.to_frame()["count"].to_list() == counts


def test_shopifys_order_names_make_baskets(saved):
    log = saved("Name,Email,Lineitem quantity,Lineitem name\n#1,a,1,Mug\n#2,,1,Mug\n#2,,1,Cap\n")
    assert sorted(pl.Series(read(log).log.orders).unique_counts()) == [1, 2]


def test_dates_under_an_unusual_name_are_pointed_out(saved):
    assert "--time-column 'Date shipped'" in read(saved("user,item,Date shipped\na,x,2024-01-31\n")).notices[0]


def test_a_stock_that_is_no_number_is_an_error(saved):
    with pytest.raises(PenchantError, match="line 2: 'some'"):
        read_item_list(saved("item,stock\n1,some\n"))
