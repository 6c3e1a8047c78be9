// Log levels, metrics, traces, the calls that inspect a cluster, and the
// dashboard.
#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "node/src/cli/inspect_commands.h"
#include "node/src/feature.h"
#include "node/src/gateway/node_gateway.h"
#include "node/src/observe/dashboard.h"
#include "node/src/observe/inspection.h"
#include "node/src/observe/inspectors.h"
#include "node/src/observe/node_metrics.h"
#include "node/src/observe/span_exporter.h"
#include "troupe/node/telemetry_config.h"

namespace troupe::node {
namespace {

class TelemetryPart : public Part {
 public:
  explicit TelemetryPart(NodeHost& host) : host_(host) {}

  ~TelemetryPart() override {
    if (exporter_) exporter_->Close();
  }

  // The first step in which there is a system.
  absl::Status AdjustRemote(RemoteOptions&, GrpcOptions&) override {
    Apply(host_.config());
    StartTracing(host_.config().Section<TracingConfig>());
    return {};
  }

  absl::Status Start() override {
    Metrics& metrics = host_.system().metrics();
    node_metrics_ = metrics.Add([this](MetricWriter& out) {
      WriteProcessMetrics(out);
      WriteClusterMetrics(host_.cluster(), out);
      host_.gateway().WriteMetrics(out);
      if (exporter_) exporter_->WriteMetrics(out);
    });
    Extensions& extensions = host_.gateway().extensions();
    extensions.AddPage("/metrics", [&metrics] {
      return HttpResponse{
          .body = FormatMetrics(metrics.Collect()),
          .headers = {
              {"content-type", "text/plain; version=0.0.4; charset=utf-8"}}};
    });
    AddDashboard(extensions);
    inspection_.emplace(host_);
    return SpawnInspectors(host_.system(), host_.address());
  }

  absl::Status Reload(const Config&, const Config& next) override {
    Apply(next);
    inspection_->Configure(next);
    return {};
  }

 private:
  // The keys that a reload can change.
  void Apply(const Config& config) {
    host_.system().log().SetLevels(config.log_level,
                                   config.Section<LogConfig>().levels);
    host_.gateway().meter().SetSampleRate(
        config.Section<TracingConfig>().sample);
  }

  void StartTracing(const TracingConfig& config) {
    if (config.endpoint.empty()) return;
    HttpHeaders headers;
    for (const auto& [name, value] : config.headers)
      headers[absl::AsciiStrToLower(name)] = value;
    exporter_ = std::make_shared<SpanExporter>(
        SpanExporter::Options{.collector = *Collector::Parse(config.endpoint),
                              .headers = std::move(headers),
                              .service = host_.config().name,
                              .instance = host_.address(),
                              .log = host_.system().log()});
    const SpanSink sink = std::bind_front(&SpanExporter::Add, exporter_);
    SetSpanSink(host_.system(), sink);
    host_.gateway().meter().SetSpanSink(sink);
  }

  NodeHost& host_;
  std::shared_ptr<SpanExporter> exporter_;  // Null while tracing is off.
  std::optional<Inspection> inspection_;
  Metrics::Handle node_metrics_;
};

absl::Status CheckLogSource(const std::string& source) {
  if (source.starts_with('/') ? source == "/" || !source.ends_with('/')
                              : CheckName(source).ok()) {
    return {};
  }
  return Invalid(Quote(source),
                 " is not a path like /user/shop or a module like cluster");
}

absl::Status CheckHeaderValue(const std::string& value) {
  if (std::ranges::none_of(value, absl::ascii_iscntrl)) return {};
  return Invalid("a header cannot hold a control character");
}

class Telemetry : public Feature {
 public:
  Keys NodeKeys(Config& config) const override {
    LogConfig& log = config.Section<LogConfig>();
    const auto level = [](LogLevel* field) {
      return Choice(field, {"debug", "info", "warning", "error"});
    };
    return {{"log_levels",
             "Other levels, for a module such as `cluster` or for the actors "
             "at and below a path.",
             MapOf(&log.levels, CheckLogSource, level).Live()},
            {"log_format", "How the daemon writes each line of its log.",
             Choice(&log.format, {"text", "json"})}};
  }

  Keys TopKeys(Config& config, const Types&) const override {
    TracingConfig& tracing = config.Section<TracingConfig>();
    const auto is_url = [](const std::string& url) {
      return Collector::Parse(url).status();
    };
    const auto header = [](std::string* value) {
      return Secret(value, CheckHeaderValue);
    };
    return {
        {"tracing", "Where the spans of sampled traces go.",
         Section({{"endpoint",
                   "The URL of an OTLP/HTTP collector. With none, no span is "
                   "made.",
                   Text(&tracing.endpoint, is_url)},
                  {"headers", "Sent with each request to it, as for a token.",
                   MapOf(&tracing.headers, CheckName, header)},
                  {"sample",
                   "The share of asks and tells with no `traceparent` that "
                   "start a trace.",
                   Number(&tracing.sample, 0, 1).Live()}})}};
  }

  std::unique_ptr<Part> MakePart(NodeHost& host) const override {
    return std::make_unique<TelemetryPart>(host);
  }

  std::vector<Command> Commands() const override { return InspectCommands(); }
};

}  // namespace

std::unique_ptr<Feature> TelemetryFeature() {
  return std::make_unique<Telemetry>();
}

}  // namespace troupe::node
