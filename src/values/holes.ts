// JSON that keeps `undefined`. An option that was left out is by far the commonest thing that JSON cannot
// hold, and this is much quicker than the general encoding.

/** Each `undefined` is written as null, after a list that says which of the nulls they are. */
export function stringifyWithHoles(value: unknown): string {
  const holes: number[] = [];
  let nulls = 0;
  const json = JSON.stringify(value, (_, item) => {
    if (item !== undefined && item !== null) return item;
    if (item === undefined) holes.push(nulls);
    nulls++;
    return null;
  });
  return `[[${holes}],${json}]`;
}

export function parseWithHoles(text: string): unknown {
  const [holes, value] = JSON.parse(text) as [number[], unknown];
  let [nulls, found] = [0, 0];
  const restore = (holder: Record<string, unknown>) => {
    for (const key of Object.keys(holder)) {
      if (found === holes.length) return;
      const item = holder[key];
      if (typeof item !== "object") continue;
      if (item !== null) restore(item as Record<string, unknown>);
      else if (nulls++ === holes[found]) {
        holder[key] = undefined;
        found++;
      }
    }
  };
  restore(Object(value));
  return value;
}
