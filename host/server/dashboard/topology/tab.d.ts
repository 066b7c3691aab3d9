export type Snapshot = { status: Status; metrics: Metrics };

export interface Context {
  /** The topology's. */
  name: string;
  /** Aborts when the tab is left. */
  signal: AbortSignal;
  /** Asks for a new snapshot at once. */
  refresh: () => void;
}

/** `update` is called once the element is in the page, then with each snapshot and at each change of the URL. */
export type Tab = (context: Context) => { element: Element; update: (snapshot: Snapshot) => void };
