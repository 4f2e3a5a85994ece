type Status = 'open' | 'shipped';

interface Order {
  id: string;
  item: string;
  status: Status;
}

/**
 * Look up and ship orders.
 * @version 1.0.0
 */
export default class Orders {
  #orders: Order[] = [
    { id: 'A1', item: 'blue kettle', status: 'open' },
    { id: 'A2', item: 'red teapot', status: 'shipped' },
    { id: 'A3', item: 'blue mug', status: 'open' },
  ];

  // Set ORDERS_COURIER to change it.
  constructor(private courier = 'the post') {}

  /**
   * Find orders.
   * @param query Words to look for {@example blue kettle}
   * @param limit Most orders to return {@min 1} {@max 100}
   * @readOnly
   */
  find({ query, limit = 20 }: { query: string; limit?: number }): { orders: Order[] } {
    return { orders: this.#orders.filter(({ item }) => item.includes(query)).slice(0, limit) };
  }

  /**
   * Ship an order.
   * @param id The order to ship {@example A1}
   * @idempotent
   */
  async *ship(id: string) {
    const order = this.order(id);
    if (!order) throw new Error(`There is no order ${id}.`);
    yield { emit: 'progress', value: 0.5, message: `Booking ${this.courier}` };
    order.status = 'shipped';
    return `Shipped ${order.item} with ${this.courier}.`;
  }

  /**
   * One order.
   * @resource orders://{id}
   */
  order(id: string): Order | undefined {
    return this.#orders.find((order) => order.id === id);
  }

  /**
   * Write a report on the orders.
   * @param status Which orders to cover
   * @prompt
   */
  report(status: Status): string {
    const items = this.#orders.filter((order) => order.status === status).map(({ item }) => item);
    return `Write a short report on these ${status} orders: ${items.join(', ')}.`;
  }
}
