"""What a reader sees when each language's sample is folded."""

from inspect import cleandoc

import pytest

from ridgeline.layers.parsing.code import outline_code
from ridgeline.layers.parsing.languages import LANGUAGES
from ridgeline.layers.ridges.file import fold_outline
from support.samples import SAMPLES

RIDGES = {
    "bash": """
        6-9 upload()
        11-13 function clean_up
    """,
    "c": """
        4 #define MIN(a, b)
        6-8 typedef struct {…} Ring
        10 int ring_size(const Ring *ring)
        13-19 static char * ring_push(Ring *ring, int item)
    """,
    "cpp": """
        3-19 namespace store
          5-11 template <typename T> class Stack : public Base<T>
            8 Stack(int size)
            9 void push(const Item& item)
            10 bool operator==(const Stack& other) const
          13-18 template <typename T> void Stack<T>::push(const Item& item)
    """,
    "csharp": """
        6-20 [ApiController] public class Orders : Controller
          10 public int Count
          12-17 [HttpGet("{id}")] public async Task<Order> Find(int id)
          19 public Receipt Print()
    """,
    "go": """
        5 const Limit = 20
        8-10 type Cart[T any] struct
        12-14 type Pricer interface
          13 Price(item Item) int
        17-20 func (c *Cart[T]) Add(item Item) (int, error)
    """,
    "java": """
        7-19 @Service public class Orders extends Base implements Closeable
          11-13 Orders(Store store)
          15-18 @Override public Order find(int id) throws Missing
    """,
    "javascript": """
        3 export const LIMIT = 20
        6-14 export class Cart extends Base
          7-9 onSave = () =>
          11-13 async add(item)
        16-18 Cart.prototype.clear = function ()
    """,
    "kotlin": """
        6-17 @Service class Orders(private val store: Store) : Base()
          8-12 @Throws(Missing::class) fun find(id: Int): Order
          15 fun empty()
    """,
    "lua": """
        5-8 function Cart:add(item)
        10-12 local function count(items)
        14-16 Cart.clear = function(cart)
    """,
    "php": """
        8-19 final class Orders extends Base
          13-18 #[Route('/orders')] public function find(int $id): ?Order
    """,
    "python": """
        8-12 @dataclass class Cart(store.Base)
          10-12 @property def total(self) -> Money
        15-19 async def checkout(cart: Cart, *, retries=3)
          16-17 def attempt()
    """,
    "ruby": """
        3-19 module Shop
          7-18 class Cart < Base
            10-11 def self.empty
            13-17 private def add(item, count: 1)
    """,
    "rust": """
        5-8 #[derive(Debug)] pub struct Cart<T>
        10-16 impl<T> Priced for Cart<T>
          11-15 #[inline] fn price(&self, item: Item) -> u32
        19-21 pub async fn send()
    """,
    "scala": """
        5-11 @Singleton class Orders(store: Store) extends Base with Logs
          7-10 def find(id: Int): Order
        13-16 object Orders
          15 def empty
    """,
    "swift": """
        6-15 @MainActor final class Cart: Base
          8-10 var total: Int
          12-14 init(store: Store)
        17-21 extension Cart
          18-20 func add(_ item: Item) throws -> Int
    """,
    "tsx": """
        3 type Props
        6-8 export const List = ({ items }: Props) =>
        10-12 export default function Page()
    """,
    "typescript": """
        3 export type Id = string | number
        5-7 export interface Priced extends Named
          6 price(item: Item): number
        10-16 @Injectable() export class Cart<T> extends Base<T> implements Priced
          12-15 @Log() price(item: Item): number
    """,
}


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_ridge_has_lines_signatures_and_nesting_but_no_bodies(language):
    _, text = SAMPLES[language]
    assert fold_outline(outline_code(language, text), text).text == cleandoc(RIDGES[language]).strip()
