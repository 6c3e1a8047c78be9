#include "tests/observe/browser.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <stdexcept>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "node/src/json.h"

namespace troupe::test {
namespace {

using google::protobuf::Value;
using node::JsonString;

// Null if there is no such member.
const Value& At(const Value& value, std::initializer_list<const char*> keys) {
  const Value* inner = &value;
  for (const char* key : keys) {
    const auto& fields = inner->struct_value().fields();
    inner = fields.contains(key) ? &fields.at(key) : &Value::default_instance();
  }
  return *inner;
}

// For both reading and writing, so that it does not wait for the other end.
int OpenPipe(const std::string& path) {
  mkfifo(path.c_str(), 0600);
  return open(path.c_str(), O_RDWR | O_CLOEXEC);
}

std::string Element(const std::string& selector) {
  return "document.querySelector(" + JsonString(selector) + ")";
}

}  // namespace

Browser::Browser()
    : commands_(OpenPipe(folder_.Path("commands"))),
      answers_(OpenPipe(folder_.Path("answers"))) {
  process_ =
      node::Process::Start(
          {.command =
               {"sh", "-c",
                R"(exec chromium "$@" 3<"$0commands" 4>"$0answers")",
                folder_.Path(""), "--headless", "--no-sandbox", "--disable-gpu",
                "--disable-dev-shm-usage", "--remote-debugging-pipe",
                "--no-proxy-server", "--disable-background-networking",
                "--disable-component-update",
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                "--user-data-dir=" + folder_.Path("profile")},
           .stdout_file = folder_.Path("log"),
           .stderr_file = folder_.Path("log"),
           .orphan_signal = SIGKILL})
          .value();
  const Value page = Command("Target.createTarget", R"({"url":"about:blank"})");
  session_ =
      At(Command("Target.attachToTarget",
                 R"({"flatten":true,"targetId":)" +
                     JsonString(At(page, {"targetId"}).string_value()) + "}"),
         {"sessionId"})
          .string_value();
  for (const char* domain : {"Runtime", "Log", "Network"})
    Command(absl::StrCat(domain, ".enable"));
  Command(
      "Emulation.setDeviceMetricsOverride",
      R"({"width":1600,"height":960,"deviceScaleFactor":1,"mobile":false})");
}

Browser::~Browser() {
  // The end of its commands makes it close, and end its own children.
  close(commands_);
  process_->Wait(kPatience);
  close(answers_);
}

std::string Browser::NextMessage() {
  size_t end;
  while ((end = unread_.find('\0')) == unread_.npos) {
    pollfd readable = {answers_, POLLIN};
    char bytes[1 << 16];
    if (poll(&readable, 1, kPatience / std::chrono::milliseconds(1)) != 1) {
      throw std::runtime_error("Chromium does not answer: " +
                               ReadFile(folder_.Path("log")));
    }
    unread_.append(bytes, read(answers_, bytes, sizeof bytes));
  }
  const std::string message = unread_.substr(0, end);
  unread_.erase(0, end + 1);
  return message;
}

Value Browser::Command(const std::string& method,
                       const std::string& parameters) {
  const std::string command = absl::StrCat(
      R"({"id":)", ++last_id_, R"(,"method":")", method, R"(","params":)",
      parameters,
      session_.empty() ? "" : R"(,"sessionId":)" + JsonString(session_), "}");
  if (write(commands_, command.c_str(), command.size() + 1) < 0)
    throw std::runtime_error("cannot write to Chromium");
  while (true) {
    const std::string text = NextMessage();
    Value message;
    if (!node::FromJson(text, message).ok()) throw std::runtime_error(text);
    const std::string& event = At(message, {"method"}).string_value();
    if (event == "Runtime.exceptionThrown" ||
        At(message, {"params", "entry", "source"}).string_value() ==
            "security") {
      errors_.push_back(text);
    } else if (event == "Network.requestWillBeSent") {
      urls_.push_back(At(message, {"params", "request", "url"}).string_value());
    } else if (At(message, {"id"}).number_value() == last_id_) {
      if (At(message, {"error"}).has_struct_value() ||
          At(message, {"result", "exceptionDetails"}).has_struct_value()) {
        throw std::runtime_error(command + " failed: " + text);
      }
      return At(message, {"result"});
    }
  }
}

void Browser::Open(const std::string& url) {
  Command("Page.navigate", R"({"url":)" + JsonString(url) + "}");
}

std::string Browser::Evaluate(const std::string& script) {
  return At(Command("Runtime.evaluate",
                    R"({"expression":)" + JsonString("String(" + script + ")") +
                        "}"),
            {"result", "value"})
      .string_value();
}

std::string Browser::Text(const std::string& selector) {
  return Evaluate(Element(selector) + "?.textContent ?? ''");
}

int Browser::Count(const std::string& selector) {
  return std::stoi(Evaluate("document.querySelectorAll(" +
                            JsonString(selector) + ").length"));
}

bool Browser::AwaitText(const std::string& selector, const std::string& part) {
  return Eventually([&] { return absl::StrContains(Text(selector), part); });
}

void Browser::Type(const std::string& selector, const std::string& text) {
  Evaluate(Element(selector) + ".focus(), " + Element(selector) + ".select()");
  Command("Input.insertText", R"({"text":)" + JsonString(text) + "}");
}

void Browser::Click(const std::string& selector) {
  Evaluate(Element(selector) + ".click()");
}

void Browser::SaveScreenshot(const std::string& file) {
  std::string png;
  absl::Base64Unescape(
      At(Command("Page.captureScreenshot"), {"data"}).string_value(), &png);
  std::ofstream(file, std::ios::binary) << png;
}

}  // namespace troupe::test
