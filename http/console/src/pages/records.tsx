// The record browser's controls. Their state is stored in the URL.

import type { Source } from "@plaitlog/plait";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { plait } from "../data/api.js";
import { usePoll } from "../data/poll.js";
import { nameCollator } from "../data/status.js";
import { formatShellName } from "../format.js";
import { buildLink, navigateTo } from "../route.js";
import { AsyncContent, Card, EmptyState, ErrorMessage, Header } from "../ui/components.js";
import { FormValues } from "../ui/form-values.js";
import { useSubmit } from "../ui/form.js";
import { parsePosition, parseSelection, PositionField, SelectionFields } from "../ui/source-fields.js";
import { History } from "./history.js";
import { LiveTail } from "./live-tail.js";
import { WriteRecordButton } from "./write-record.js";

interface SourceOption {
  /** A publication's id, or "agent:" followed by an agent's id. */
  value: string;
  name: string;
}

const agentPrefix = "agent:";
const maxListedAgents = 1000;

async function loadSourceOptions(signal: AbortSignal): Promise<Record<"Publications" | "Agents", SourceOption[]>> {
  const [publications, agents] = await Promise.all([
    plait.publications.list({ signal }),
    plait.agents.list({ max: maxListedAgents, signal }),
  ]);
  return {
    Publications: publications
      .map(({ id, name }) => ({ value: id, name }))
      .sort((a, b) => nameCollator.compare(a.name, b.name)),
    Agents: agents.map(({ agent_id }) => ({ value: agentPrefix + agent_id, name: agent_id })),
  };
}

const parseAgentId = (optionValue: string) =>
  optionValue.startsWith(agentPrefix) ? optionValue.slice(agentPrefix.length) : undefined;

export function RecordsPage({ query, canWrite }: { query: URLSearchParams; canWrite: boolean }) {
  const sourceOptions = usePoll(loadSourceOptions);
  const selectedSource =
    query.get("source") ?? (sourceOptions.data?.Publications[0] ?? sourceOptions.data?.Agents[0])?.value;
  return (
    <>
      <Header title="Records">
        {canWrite && <WriteRecordButton agent={selectedSource && parseAgentId(selectedSource)} />}
      </Header>
      <AsyncContent result={sourceOptions}>
        {(groups) =>
          selectedSource === undefined ? (
            <Card>
              <EmptyState title="No records yet" command={buildWriteCommand("orders")}>
                The first write to an agent creates its strand. Write one here, or from a shell:
              </EmptyState>
            </Card>
          ) : (
            <RecordBrowser selectedSource={selectedSource} groups={groups} query={query} />
          )
        }
      </AsyncContent>
    </>
  );
}

const buildWriteCommand = (agent: string) =>
  `echo '{"total": 4999}' | plait write ${formatShellName({ id: "AGENT", name: agent })}`;

interface RecordBrowserProps {
  selectedSource: string;
  groups: Record<string, SourceOption[]>;
  query: URLSearchParams;
}

function RecordBrowser({ selectedSource, groups, query }: RecordBrowserProps) {
  const queryValues = useMemo(() => new FormValues(query), [query]);
  const isHistory = queryValues.getText("mode") === "history";
  const agent = parseAgentId(selectedSource);
  const { source, error } = useMemo((): { source?: Source; error?: unknown } => {
    try {
      const readOptions = {
        select: parseSelection(queryValues),
        from: isHistory ? parsePosition(queryValues) : undefined,
      };
      return {
        source: agent === undefined ? { publication: selectedSource, ...readOptions } : { agent, ...readOptions },
      };
    } catch (error) {
      return { error };
    }
  }, [queryValues, isHistory, agent, selectedSource]);

  // Reset the fields when the URL changes, as it does with the Back button.
  const form = useRef<HTMLFormElement>(null);
  useLayoutEffect(() => {
    form.current?.querySelectorAll("input").forEach((input) => (input.value = input.defaultValue));
  }, [query]);

  const { onSubmit } = useSubmit((values) => {
    const fields = ["source", "mode", "from", "types", "keys", "where"];
    navigateTo(buildLink("records", Object.fromEntries(fields.map((name) => [name, values.getText(name)]))));
  });
  const submitForm = (event: Event) => (event.currentTarget as HTMLSelectElement).form?.requestSubmit();
  const View = isHistory ? History : LiveTail;
  const isListed = Object.values(groups).some((group) => group.some(({ value }) => value === selectedSource));
  const emptyState = source?.select ? (
    <EmptyState title="No record matches the selection" />
  ) : (
    <EmptyState title="No records here yet" command={buildWriteCommand(agent ?? "")} />
  );

  return (
    <>
      <form ref={form} class="card fields controls" aria-label="What to show" onSubmit={onSubmit}>
        <div class="field">
          <label for="source">Source</label>
          <select id="source" name="source" value={selectedSource} onChange={submitForm}>
            {!isListed && <option value={selectedSource}>{agent ?? selectedSource}</option>}
            {Object.entries(groups).map(([label, group]) => (
              <optgroup key={label} label={label}>
                {group.map(({ value, name }) => (
                  <option key={value} value={value}>
                    {name}
                  </option>
                ))}
              </optgroup>
            ))}
          </select>
        </div>
        <div class="field">
          <label for="mode">Show</label>
          <select id="mode" name="mode" value={isHistory ? "history" : ""} onChange={submitForm}>
            <option value="">Live tail</option>
            <option value="history">History</option>
          </select>
        </div>
        {isHistory && <PositionField label="From" defaultValue={queryValues.getText("from") ?? "earliest"} />}
        <SelectionFields defaults={queryValues} />
        <button>Apply</button>
      </form>
      <ErrorMessage error={error} />
      {source && <View key={`${selectedSource} ${query.toString()}`} source={source} emptyState={emptyState} />}
    </>
  );
}
