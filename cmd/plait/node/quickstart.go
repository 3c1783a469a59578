package node

import "fmt"

func formatQuickStartWithEnv(url string) string {
	return formatQuickStart("in PLAIT_ROOT_KEY", "$PLAIT_ROOT_KEY", url)
}

func formatQuickStartWithFile(path, url string) string {
	return formatQuickStart("in "+path, "$(cat "+quoteShellWord(path)+")", url)
}

func formatQuickStart(keyLocation, keyExpression, url string) string {
	return fmt.Sprintf(`
The root key is %s. The console is at %s/. To write a first record:

  curl %s/v1/agents/orders/records -H "Authorization: Bearer %s" -d '{"payload":{"total":4999}}'

`, keyLocation, url, url, keyExpression)
}
