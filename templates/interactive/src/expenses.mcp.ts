import { randomUUID } from 'node:crypto';
import { McpModule } from 'mcprig';

const CATEGORIES = ['travel', 'meals', 'equipment'] as const;
type Category = (typeof CATEGORIES)[number];

interface Expense {
  id: string;
  what: string;
  cents: number;
  category: Category;
  /** Why it is over the limit. */
  reason?: string;
  paid: boolean;
}

const money = (cents: number): string => (cents / 100).toFixed(2);
const totalOf = (expenses: Expense[]): number => expenses.reduce((sum, { cents }) => sum + cents, 0);

/**
 * Claim expenses and pay them out.
 * @version 0.1.0
 */
export default class Expenses extends McpModule {
  /** @param limitCents Comes from EXPENSES_LIMIT_CENTS {@min 0} */
  constructor(private readonly limitCents = 10_000) {
    super();
  }

  /**
   * Claim an expense. The user is asked for whatever is missing.
   * @param what What was bought {@min 1} {@max 200} {@example Train}
   * @param cents The amount in cents {@min 1} {@max 100000000} {@format integer} {@example 4200}
   * @param category Leave it out to let the user choose
   * @resumable
   * @closedWorld
   */
  async claim({ what, cents, category }: { what: string; cents: number; category?: Category }): Promise<Expense> {
    // A resumable tool starts again from the top with each answer, so it changes nothing until it has them all.
    category ??= (await this.elicit({
      ask: 'select',
      message: `What kind of expense is "${what}"?`,
      options: [...CATEGORIES],
    })) as Category;
    const reason =
      cents > this.limitCents
        ? await this.elicit({ ask: 'text', message: `${money(cents)} is over the limit. Why?`, minLength: 1 })
        : undefined;

    const expense = { id: randomUUID(), what, cents, category, reason, paid: false };
    await this.memory.set(expense.id, expense);
    return expense;
  }

  /**
   * List the claims that have not been paid.
   * @readOnly
   * @closedWorld
   */
  async unpaid(): Promise<{ expenses: Expense[]; totalCents: number }> {
    const expenses = (await this.memory.list<Expense>()).map(({ value }) => value).filter(({ paid }) => !paid);
    return { expenses, totalCents: totalOf(expenses) };
  }

  /**
   * Pay every unpaid claim, once the user agrees.
   * @async
   * @locked
   * @closedWorld
   */
  async payOut(): Promise<{ paid: number; totalCents: number }> {
    // The lock keeps two runs, on any instances, from paying one claim twice.
    const { expenses, totalCents } = await this.unpaid();
    if (expenses.length === 0 || !(await this.confirm(`Pay ${money(totalCents)} in all?`)))
      return { paid: 0, totalCents: 0 };

    for (const [index, expense] of expenses.entries()) {
      this.signal.throwIfAborted();
      // Call your payment service here, with expense.id as its idempotency key.
      await this.memory.set(expense.id, { ...expense, paid: true });
      this.progress(index + 1, expenses.length, `Paid ${expense.what}`);
    }
    return { paid: expenses.length, totalCents };
  }
}
