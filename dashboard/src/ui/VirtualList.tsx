import { memo, type ReactNode, useLayoutEffect, useRef, useState } from "react";

const ROW_PX = 30;
const SPARE_ROWS = 10;

interface Props<Item> {
  label: string;
  items: readonly Item[];
  keyOf(item: Item): string | number;
  /** Opens at the end, and stays there as the list grows unless the reader has scrolled away. */
  follow?: boolean;
  children(item: Item): ReactNode;
}

/** A scroll then draws only the rows that it brings in. */
const Content = memo(({ item, draw }: { item: unknown; draw(item: unknown): ReactNode }) => draw(item));

/** Draws only the rows in view, so its cost does not depend on the list's length. */
export function VirtualList<Item>({ label, items, keyOf, follow = false, children }: Props<Item>) {
  const scroller = useRef<HTMLElement>(null);
  const atEnd = useRef(follow);
  const [view, setView] = useState({ top: 0, height: 0 });
  const { length } = items;

  useLayoutEffect(() => {
    const element = scroller.current as HTMLElement;
    const measure = () => {
      if (atEnd.current) element.scrollTop = length * ROW_PX;
      setView({ top: element.scrollTop, height: element.clientHeight });
    };
    measure();
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    return () => observer.disconnect();
  }, [length]);

  const first = Math.max(0, Math.floor(view.top / ROW_PX) - SPARE_ROWS);
  const shown = items.slice(first, first + Math.ceil(view.height / ROW_PX) + 2 * SPARE_ROWS);
  return (
    <section
      className="virtual"
      ref={scroller}
      aria-label={label}
      // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it.
      tabIndex={0}
      onScroll={({ currentTarget: { scrollTop, clientHeight, scrollHeight } }) => {
        atEnd.current = follow && scrollTop + clientHeight > scrollHeight - ROW_PX;
        setView({ top: scrollTop, height: clientHeight });
      }}
    >
      <ol style={{ height: length * ROW_PX, paddingTop: first * ROW_PX }}>
        {shown.map((item, index) => (
          <li
            key={keyOf(item)}
            aria-posinset={first + index + 1}
            aria-setsize={length}
            style={{ height: ROW_PX }}
          >
            <Content item={item} draw={children as (item: unknown) => ReactNode} />
          </li>
        ))}
      </ol>
    </section>
  );
}
