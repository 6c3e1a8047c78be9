#ifndef TROUPE_TESTS_OBSERVE_BROWSER_H_
#define TROUPE_TESTS_OBSERVE_BROWSER_H_

#include <memory>
#include <string>
#include <vector>

#include "google/protobuf/struct.pb.h"
#include "node/src/cli/process.h"
#include "tests/system/harness/support.h"

namespace troupe::test {

// Headless Chromium with one page, driven by its DevTools protocol over pipes.
// It can reach nothing but 127.0.0.1. A command that fails throws.
class Browser {
 public:
  Browser();
  ~Browser();

  void Open(const std::string& url);

  // Runs JavaScript in the page, and gives the result as text.
  std::string Evaluate(const std::string& script);

  // These take a CSS selector. There may be no such element yet.
  std::string Text(const std::string& selector);
  int Count(const std::string& selector);
  [[nodiscard]] bool AwaitText(const std::string& selector,
                               const std::string& part);

  // As a user would: `text` replaces what the field holds.
  void Type(const std::string& selector, const std::string& text);
  void Click(const std::string& selector);

  void SaveScreenshot(const std::string& file);

  // Uncaught exceptions, and what the content security policy has blocked.
  const std::vector<std::string>& errors() const { return errors_; }
  // Of all that the page has requested.
  const std::vector<std::string>& urls() const { return urls_; }

 private:
  using Value = google::protobuf::Value;

  Value Command(const std::string& method,
                const std::string& parameters = "{}");
  std::string NextMessage();

  const TempDir folder_;
  std::unique_ptr<node::Process> process_;
  int commands_ = -1;  // The two pipes.
  int answers_ = -1;
  std::string unread_;
  std::string session_;
  int last_id_ = 0;
  std::vector<std::string> errors_;
  std::vector<std::string> urls_;
};

}  // namespace troupe::test

#endif  // TROUPE_TESTS_OBSERVE_BROWSER_H_
