"""The whole outline of each language's sample."""

from inspect import cleandoc

import pytest

from ridgeline.layers.parsing.code import outline_code
from ridgeline.layers.parsing.languages import LANGUAGES
from support.samples import SAMPLES

# The lines of the leading comment, the start, the name and the end; then kind, qualified name and signature.
DEFINITIONS = {
    "bash": """
        3 3 3 3 value RETRIES | readonly RETRIES=3
        5 6 6 9 function upload | upload()
        11 11 11 13 function clean_up | function clean_up
    """,
    "c": """
        3 3 3 3 value LIMIT | #define LIMIT 64
        4 4 4 4 function MIN | #define MIN(a, b)
        6 6 8 8 class Ring | typedef struct {…} Ring
        7 7 7 7 field Ring.on_full | int (*on_full)(void)
        10 10 10 10 function ring_size | int ring_size(const Ring *ring)
        12 13 14 19 function ring_push | static char * ring_push(Ring *ring, int item)
    """,
    "cpp": """
        3 3 3 19 class store | namespace store
        4 5 6 11 class store.Stack | template <typename T> class Stack : public Base<T>
        8 8 8 8 function store.Stack.Stack | Stack(int size)
        9 9 9 9 function store.Stack.push | void push(const Item& item)
        10 10 10 10 function store.Stack.operator== | bool operator==(const Stack& other) const
        13 13 14 18 function store.Stack.push | template <typename T> void Stack<T>::push(const Item& item)
    """,
    "csharp": """
        6 6 7 20 class Orders | [ApiController] public class Orders : Controller
        9 9 9 9 value Orders.Limit | public const int Limit = 20
        10 10 10 10 function Orders.Count | public int Count
        12 12 13 17 function Orders.Find | [HttpGet("{id}")] public async Task<Order> Find(int id)
        19 19 19 19 function Orders.Print | public Receipt Print()
    """,
    "go": """
        5 5 5 5 value Limit | const Limit = 20
        7 8 8 10 class Cart | type Cart[T any] struct
        12 12 12 14 class Pricer | type Pricer interface
        13 13 13 13 function Pricer.Price | Price(item Item) int
        16 17 17 20 function Cart.Add | func (c *Cart[T]) Add(item Item) (int, error)
    """,
    "java": """
        6 7 8 19 class Orders | @Service public class Orders extends Base implements Closeable
        9 9 9 9 value Orders.LIMIT | static final int LIMIT = 20
        11 11 11 13 function Orders.Orders | Orders(Store store)
        15 15 16 18 function Orders.find | @Override public Order find(int id) throws Missing
    """,
    "javascript": """
        3 3 3 3 value LIMIT | export const LIMIT = 20
        5 6 6 14 class Cart | export class Cart extends Base
        7 7 7 9 function Cart.onSave | onSave = () =>
        11 11 11 13 function Cart.add | async add(item)
        16 16 16 18 function Cart.clear | Cart.prototype.clear = function ()
    """,
    "kotlin": """
        3 3 3 3 value LIMIT | const val LIMIT = 20
        5 6 7 17 class Orders | @Service class Orders(private val store: Store) : Base()
        7 7 7 7 field Orders.store | private val store: Store
        8 8 9 12 function Orders.find | @Throws(Missing::class) fun find(id: Int): Order
        15 15 15 15 function Orders.empty | fun empty()
    """,
    "lua": """
        2 2 2 2 value Cart | local Cart = {}
        4 5 5 8 function Cart.add | function Cart:add(item)
        10 10 10 12 function count | local function count(items)
        14 14 14 16 function Cart.clear | Cart.clear = function(cart)
    """,
    "php": """
        7 8 8 19 class Orders | final class Orders extends Base
        11 11 11 11 value Orders.LIMIT | public const LIMIT = 20
        13 13 14 18 function Orders.find | #[Route('/orders')] public function find(int $id): ?Order
    """,
    "python": """
        4 4 4 4 value LIMIT | LIMIT = 20
        7 8 9 12 class Cart | @dataclass class Cart(store.Base)
        10 10 11 12 function Cart.total | @property def total(self) -> Money
        15 15 15 19 function checkout | async def checkout(cart: Cart, *, retries=3)
        16 16 16 17 function checkout.attempt | def attempt()
    """,
    "ruby": """
        3 3 3 19 class Shop | module Shop
        4 4 4 4 value Shop.LIMIT | LIMIT = 20
        6 7 7 18 class Shop.Cart | class Cart < Base
        10 10 10 11 function Shop.Cart.empty | def self.empty
        13 13 13 17 function Shop.Cart.add | private def add(item, count: 1)
    """,
    "rust": """
        4 5 6 8 class Cart | #[derive(Debug)] pub struct Cart<T>
        7 7 7 7 field Cart.items | items: Vec<T>
        10 10 10 16 class Cart | impl<T> Priced for Cart<T>
        11 11 12 15 function Cart.price | #[inline] fn price(&self, item: Item) -> u32
        19 19 19 21 function send | pub async fn send()
    """,
    "scala": """
        4 5 6 11 class Orders | @Singleton class Orders(store: Store) extends Base with Logs
        6 6 6 6 field Orders.store | store: Store
        7 7 7 10 function Orders.find | def find(id: Int): Order
        13 13 13 16 class Orders | object Orders
        14 14 14 14 value Orders.Limit | val Limit = 20
        15 15 15 15 function Orders.empty | def empty
    """,
    "swift": """
        3 3 3 3 value limit | let limit = 20
        5 6 7 15 class Cart | @MainActor final class Cart: Base
        8 8 8 10 function Cart.total | var total: Int
        12 12 12 14 function Cart.init | init(store: Store)
        17 17 17 21 class Cart | extension Cart
        18 18 18 20 function Cart.add | func add(_ item: Item) throws -> Int
    """,
    "tsx": """
        3 3 3 3 class Props | type Props
        3 3 3 3 field Props.items | items: Item[]
        5 6 6 8 function List | export const List = ({ items }: Props) =>
        10 10 10 12 function Page | export default function Page()
    """,
    "typescript": """
        3 3 3 3 value Id | export type Id = string | number
        5 5 5 7 class Priced | export interface Priced extends Named
        6 6 6 6 function Priced.price | price(item: Item): number
        9 10 11 16 class Cart | @Injectable() export class Cart<T> extends Base<T> implements Priced
        12 12 13 15 function Cart.price | @Log() price(item: Item): number
    """,
}
# Calls, bases and uses, each as line:receiver.name.
MENTIONS = {
    "bash": ("2:source 8:log_info 12:rm", "", ""),
    "c": ("16:ring_size 17:ring.on_full", "", "10:Ring 14:Ring"),
    "cpp": ("16:self.grow 17:util.log", "6:Base", "5:T 6:T 9:Item 10:Stack 13:T 14:T 14:Item 15:Lock 15:mutex"),
    "csharp": (
        "15:self.Check 16:store.Load 19:Receipt",
        "7:Controller",
        "6:ApiController 12:HttpGet 13:Task 13:Order 19:Receipt",
    ),
    "go": ("18:count 19:store.Save", "9:store.Base", "13:Item 17:Cart 17:T 17:Item"),
    "java": (
        "12:self.open 17:Order 17:store.load",
        "8:Base 8:Closeable",
        "7:Service 11:Store 15:Override 16:Order 16:Missing",
    ),
    "javascript": ("2:require 8:save 12:self.check 17:store.drop 17:Receipt", "6:Base", ""),
    "kotlin": ("10:self.check 11:store.load 15:Orders 15:open", "7:Base", "6:Service 7:Store 8:Throws 9:Int 9:Order"),
    "lua": ("1:require 6:self.check 7:store.save 15:count", "", ""),
    "php": ("16:self.check 17:Store.load", "8:Base 10:Logs", "13:Route 14:Order"),
    "python": ("12:self.count 17:save 19:tokens.renew", "9:store.Base", "8:dataclass 10:property 11:Money 15:Cart"),
    "ruby": ("1:require_relative 8:include 13:private 15:Store.save 16:self.check!", "7:Base 8:Comparable", "15:Store"),
    "rust": ("13:self.check 14:store.load 18:cfg_net 20:connect", "10:Priced", "6:T 7:Vec 7:T 10:T 10:T 12:Item"),
    "scala": ("8:self.check 9:store.load 15:Orders 15:open", "6:Base 6:Logs", "5:Singleton 6:Store 7:Int 7:Order"),
    "swift": ("9:count 13:self.check 19:store.save", "7:Base", "6:MainActor 8:Int 12:Store 18:Item 18:Int"),
    "tsx": ("7:items.map 7:Row 11:ui.Frame", "", "3:Item 6:Props"),
    "typescript": (
        "10:Injectable 12:Log 14:self.count 14:tax.rate",
        "5:Named 11:Base 11:Priced",
        "6:Item 11:T 11:T 13:Item",
    ),
}
# A module, then the names taken from it.
IMPORTS = {
    "bash": [("./lib/log.sh",)],
    "c": [("stdio.h",), ("ring.h",)],
    "cpp": [("store/base.hpp",)],
    "csharp": [("Shop.Storage",)],
    "go": [("example.com/shop/store",)],
    "java": [("shop.store.Store", "Store"), ("java.util",)],
    "javascript": [("./store.js", "load", "save"), ("path", "join")],
    "kotlin": [("shop.store.Store", "Store")],
    "lua": [("shop.store",)],
    "php": [("Shop\\Storage\\Store", "Store"), ("boot.php",)],
    "python": [("os.path",), ("..store", "load", "save")],
    "ruby": [("store",)],
    "rust": [("crate::store", "Item"), ("crate::store::disk", "Page"), ("tax",)],
    "scala": [("shop.store.Store", "Store"), ("shop.tax", "Rate", "Zone")],
    "swift": [("Foundation",)],
    "tsx": [("./row", "Row")],
    "typescript": [("./item", "Item")],
}

pytestmark = pytest.mark.parametrize("language", LANGUAGES)


@pytest.fixture
def outline(language):
    return outline_code(language, SAMPLES[language][1])


def test_definitions(language, outline):
    rows = [f"{s.lead} {s.start} {s.line} {s.end} {s.kind} {s.qualified} | {s.signature}" for s in outline.symbols]
    assert rows == cleandoc(DEFINITIONS[language]).strip().split("\n")
    assert (outline.error_line, outline.problem) == (None, "")


def test_mentions(language, outline):
    found = {"call": [], "base": [], "use": []}
    for line, name, kind, receiver in outline.mentions:
        found[kind].append(f"{line}:{receiver}.{name}" if receiver else f"{line}:{name}")
    assert tuple(map(" ".join, found.values())) == MENTIONS[language]


def test_imports(language, outline):
    assert [(module, *names) for module, names in outline.imports] == IMPORTS[language]
