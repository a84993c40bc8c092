#pragma once

#include <string>

#include "cli/options/option_table.h"

// The one declaration of every command.
namespace verso::cli {

class Config;

struct CommandExample {
  std::string_view purpose;
  std::string_view arguments;
};

struct Command {
  std::string_view name;
  Trait trait;
  int (*run)(Config&, const std::vector<std::string>&);
  std::string_view purpose;
  std::vector<CommandExample> examples;
  std::string_view commonOptions;  ///< Separated by spaces. Help shows them first; without any, it shows all.
  std::string_view program;        ///< Started under this name, Verso runs only this command.
  std::string_view otherName;
};

const std::vector<Command>& commands();

/// An unknown name is a UsageError.
const Command& commandNamed(const std::string& name);

/// Null unless a program of this name stands for one command.
const Command* commandOfProgram(const std::string& program);

}  // namespace verso::cli
