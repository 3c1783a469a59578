import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { formatInteger } from "../format.js";

export interface Column<T> {
  title: string;
  renderCell: (row: T) => ComponentChildren;
  kind?: "numeric" | "plot" | "buttons";
}

interface Props<T> {
  rows: readonly T[];
  getRowKey: (row: T) => string;
  columns: (Column<T> | false)[];
}

const pageSize = 25;

/** A paginated table. On a narrow screen each row becomes a labelled block. */
export function Table<T>({ rows, getRowKey, columns: optionalColumns }: Props<T>) {
  const columns = optionalColumns.filter((column) => column !== false);
  const [requestedPage, setRequestedPage] = useState(0);
  const lastPage = Math.max(0, Math.ceil(rows.length / pageSize) - 1);
  const page = Math.min(requestedPage, lastPage);
  const firstIndex = page * pageSize;
  const pageRows = rows.slice(firstIndex, firstIndex + pageSize);
  return (
    <>
      <table>
        <thead>
          <tr>
            {columns.map(({ title, kind }) => (
              <th key={title} scope="col" class={kind}>
                <span>{title}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {pageRows.map((row) => (
            <tr key={getRowKey(row)}>
              {columns.map(({ title, renderCell, kind }) => (
                <td key={title} class={kind} data-label={title}>
                  {renderCell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {lastPage > 0 && (
        <Pager
          onPrevious={page > 0 ? () => setRequestedPage(page - 1) : undefined}
          onNext={page < lastPage ? () => setRequestedPage(page + 1) : undefined}
        >
          {formatInteger(firstIndex + 1)} to {formatInteger(firstIndex + pageRows.length)} of{" "}
          {formatInteger(rows.length)}
        </Pager>
      )}
    </>
  );
}

/** The buttons use aria-disabled, because `disabled` would drop the keyboard focus on reaching the last page. */
export function Pager({
  onPrevious,
  onNext,
  children,
}: {
  onPrevious?: () => void;
  onNext?: () => void;
  children: ComponentChildren;
}) {
  return (
    <footer class="pager">
      <span class="muted">{children}</span>
      <button type="button" aria-disabled={!onPrevious} onClick={onPrevious}>
        Previous
      </button>
      <button type="button" aria-disabled={!onNext} onClick={onNext}>
        Next
      </button>
    </footer>
  );
}
