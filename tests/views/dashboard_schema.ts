// Grafana's published types, put together so that they describe a whole dashboard as JSON.
import type * as grafana from "@grafana/schema";
import type * as stat from "@grafana/schema/dist/esm/raw/composable/stat/panelcfg/x/StatPanelCfg_types.gen";
import type * as timeline from "@grafana/schema/dist/esm/raw/composable/statetimeline/panelcfg/x/StateTimelinePanelCfg_types.gen";
import type * as table from "@grafana/schema/dist/esm/raw/composable/table/panelcfg/x/TablePanelCfg_types.gen";
import type * as timeseries from "@grafana/schema/dist/esm/raw/composable/timeseries/panelcfg/x/TimeSeriesPanelCfg_types.gen";

/** JSON has the values of enums, not their members. */
type Json<T> = T extends string
  ? `${T}`
  : T extends (infer Item)[]
    ? Json<Item>[]
    : T extends object
      ? { [Key in keyof T]: Json<T[Key]> }
      : T;

/** The schema leaves a panel's options open; each kind of panel publishes its own. */
type Panel<Type, Options, Custom> = Omit<grafana.Panel, "type" | "options" | "fieldConfig"> & {
  type: Type;
  options: Options;
  fieldConfig?: Omit<grafana.FieldConfigSource, "defaults"> & {
    defaults: Omit<grafana.FieldConfig, "custom"> & { custom?: Custom };
  };
};

/** Fields that belong to a data source or a kind of variable are not in the schema. */
type Open<T> = { list: (Json<T> & Record<string, unknown>)[] };

export type Dashboard = Json<Omit<grafana.Dashboard, "panels" | "annotations" | "templating">> & {
  annotations: Partial<Open<grafana.AnnotationQuery>>;
  templating: Open<grafana.VariableModel>;
  panels: Json<
    | Panel<"stat", stat.Options, never>
    | Panel<"state-timeline", timeline.Options, timeline.FieldConfig>
    | Panel<"table", table.Options, grafana.TableFieldOptions>
    | Panel<"timeseries", timeseries.Options, timeseries.FieldConfig>
  >[];
};
