"""One small, realistic source file for each language that we parse."""

_BASH = """\
#!/usr/bin/env bash
source ./lib/log.sh
readonly RETRIES=3

# Uploads one build.
upload() {
  local target="$1"
  log_info "sending $target"
}

function clean_up {
  rm -f build.tar
}
"""
_C = """\
#include <stdio.h>
#include "ring.h"
#define LIMIT 64
#define MIN(a, b) ((a) < (b) ? (a) : (b))

typedef struct {
    int (*on_full)(void);
} Ring;

int ring_size(const Ring *ring);

/* Adds one item. */
static char *
ring_push(Ring *ring,
          int item) {
    int before = ring_size(ring);
    ring->on_full();
    return NULL;
}
"""
_CPP = """\
#include "store/base.hpp"

namespace store {
// A stack of anything.
template <typename T>
class Stack : public Base<T> {
 public:
  Stack(int size) : size_(size) {}
  void push(const Item& item);
  bool operator==(const Stack& other) const { return true; }
};

template <typename T>
void Stack<T>::push(const Item& item) {
  Lock held(mutex);
  this->grow();
  util::log(item);
}
}
"""
_CSHARP = """\
using Shop.Storage;

namespace Shop;

/// <summary>Takes orders.</summary>
[ApiController]
public class Orders : Controller
{
    public const int Limit = 20;
    public int Count { get; set; }

    [HttpGet("{id}")]
    public async Task<Order> Find(int id)
    {
        this.Check(id);
        return await store.Load(id);
    }

    public Receipt Print() => new Receipt();
}
"""
_GO = """\
package shop

import "example.com/shop/store"

const Limit = 20

// Cart holds items.
type Cart[T any] struct {
\tstore.Base
}

type Pricer interface {
\tPrice(item Item) int
}

// Add puts an item in.
func (c *Cart[T]) Add(item Item) (int, error) {
\ttotal := count(item)
\treturn total, store.Save(c)
}
"""
_JAVA = """\
package shop;

import shop.store.Store;
import java.util.*;

/** Takes orders. */
@Service
public class Orders extends Base implements Closeable {
    static final int LIMIT = 20;

    Orders(Store store) {
        this.open();
    }

    @Override
    public Order find(int id) throws Missing {
        return new Order(store.load(id));
    }
}
"""
_JAVASCRIPT = """\
import { load as read, save } from './store.js';
const { join } = require('path');
export const LIMIT = 20;

/** Holds items. */
export class Cart extends Base {
  onSave = () => {
    save(this);
  };

  async add(item) {
    this.check(item);
  }
}

Cart.prototype.clear = function () {
  store.drop(new Receipt());
};
"""
_KOTLIN = """\
import shop.store.Store

const val LIMIT = 20

/** Takes orders. */
@Service
class Orders(private val store: Store) : Base() {
    @Throws(Missing::class)
    fun find(id: Int): Order {
        this.check(id)
        return store.load(id)
    }

    companion object {
        fun empty() = Orders(open())
    }
}
"""
_LUA = """\
local store = require("shop.store")
local Cart = {}

--- Puts an item in.
function Cart:add(item)
  self:check(item)
  store.save(item)
end

local function count(items)
  return #items
end

Cart.clear = function(cart)
  count(cart)
end
"""
_PHP = """\
<?php
namespace Shop;

use Shop\\Storage\\Store;
require_once 'boot.php';

/** Takes orders. */
final class Orders extends Base
{
    use Logs;
    public const LIMIT = 20;

    #[Route('/orders')]
    public function find(int $id): ?Order
    {
        $this->check($id);
        return Store::load($id);
    }
}
"""
_PYTHON = """\
import os.path
from ..store import load as read, save

LIMIT = 20


# Holds items.
@dataclass
class Cart(store.Base):
    @property
    def total(self) -> Money:
        return self.count()


async def checkout(cart: Cart, *, retries=3):
    def attempt():
        save(cart)

    tokens.renew()
"""
_RUBY = """\
require_relative 'store'

module Shop
  LIMIT = 20

  # Holds items.
  class Cart < Base
    include Comparable

    def self.empty
    end

    private def add(item, count: 1)
      # Saved at once.
      Store.save(item)
      self.check!
    end
  end
end
"""
_RUST = """\
use crate::store::{self, Item, disk::Page};
mod tax;

/// Holds items.
#[derive(Debug)]
pub struct Cart<T> {
    items: Vec<T>,
}

impl<T> Priced for Cart<T> {
    #[inline]
    fn price(&self, item: Item) -> u32 {
        self.check();
        store::load(item)
    }
}

cfg_net! {
    pub async fn send() {
        connect();
    }
}
"""
_SCALA = """\
import shop.store.Store
import shop.tax.{Rate, Zone => Area}

/** Takes orders. */
@Singleton
class Orders(store: Store) extends Base with Logs {
  def find(id: Int): Order = {
    this.check(id)
    store.load(id)
  }
}

object Orders {
  val Limit = 20
  def empty = new Orders(open())
}
"""
_SWIFT = """\
import Foundation

let limit = 20

/// Holds items.
@MainActor
final class Cart: Base {
    var total: Int {
        count(items[0])
    }

    init(store: Store) {
        self.check()
    }
}

extension Cart {
    func add(_ item: Item) throws -> Int {
        store.save(item)
    }
}
"""
_TSX = """\
import { Row } from './row';

type Props = { items: Item[] };

// Lists the items.
export const List = ({ items }: Props) => {
  return <ul>{items.map((item) => <Row item={item} />)}</ul>;
};

export default function Page() {
  return <ui.Frame>empty</ui.Frame>;
}
"""
_TYPESCRIPT = """\
import type { Item } from './item';

export type Id = string | number;

export interface Priced extends Named {
  price(item: Item): number;
}

/** Holds items. */
@Injectable()
export class Cart<T> extends Base<T> implements Priced {
  @Log()
  price(item: Item): number {
    return this.count(<number>tax.rate());
  }
}
"""

SAMPLES = {
    "bash": ("deploy.sh", _BASH),
    "c": ("ring.c", _C),
    "cpp": ("stack.cpp", _CPP),
    "csharp": ("Orders.cs", _CSHARP),
    "go": ("cart.go", _GO),
    "java": ("Orders.java", _JAVA),
    "javascript": ("cart.js", _JAVASCRIPT),
    "kotlin": ("Orders.kt", _KOTLIN),
    "lua": ("cart.lua", _LUA),
    "php": ("Orders.php", _PHP),
    "python": ("cart.py", _PYTHON),
    "ruby": ("cart.rb", _RUBY),
    "rust": ("cart.rs", _RUST),
    "scala": ("Orders.scala", _SCALA),
    "swift": ("Cart.swift", _SWIFT),
    "tsx": ("list.tsx", _TSX),
    "typescript": ("cart.ts", _TYPESCRIPT),
}
"""Each language's file name and text."""
