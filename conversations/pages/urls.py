from django.urls import URLPattern, URLResolver, include, path, register_converter
from django.views.generic import TemplateView

from conversations.pages.exports.views import export_all, export_session
from conversations.pages.views import (
    account,
    approvals,
    chat_changes,
    connections,
    files,
    prompts,
    reading,
    schedules,
    sharing,
    sources,
    steering,
)

register_converter(sources.HolderConverter, "holder")
register_converter(sources.OffsetConverter, "offset")

message_routes = [
    path("edit", steering.edit, name="message_edit"),
    path("regenerate", steering.regenerate, name="message_regenerate"),
    path("switch", steering.switch, name="message_switch"),
    path("feedback", chat_changes.feedback, name="message_feedback"),
]
chat_routes: list[URLPattern | URLResolver] = [
    path("", reading.chat, name="chat"),
    path("messages", reading.messages, name="chat_messages"),
    path("frame", reading.frame, name="chat_frame"),
    path("stream", reading.stream, name="chat_stream"),
    path("send", steering.send, name="chat_send"),
    path("stop", steering.stop, name="chat_stop"),
    path("continue", steering.carry_on, name="chat_continue"),
    path("decide", steering.decide, name="chat_decide"),
    path("deny/<slug:call_ids>", steering.deny, name="chat_deny"),
    path("allowances/<int:allowance_id>/withdraw", steering.ask_again, name="chat_withdraw_allowance"),
    path("answer", steering.answer, name="chat_answer"),
    path("prompts", prompts.prompts, name="chat_prompts"),
    path("options", chat_changes.options, name="chat_options"),
    path("rename", chat_changes.rename, name="chat_rename"),
    path("pin", chat_changes.pin, name="chat_pin"),
    path("share", sharing.share, name="chat_share"),
    path("unshare", sharing.unshare, name="chat_unshare"),
    path("delete", chat_changes.delete, name="chat_delete"),
    path("messages/<int:message_id>/", include(message_routes)),
]
urlpatterns = [
    path("", reading.home, name="home"),
    path("account", account.account, name="account"),
    # Browsers ask for this on pages that name no icon, such as the admin's.
    path("favicon.ico", TemplateView.as_view(template_name="favicon.svg", content_type="image/svg+xml")),
    path("approvals/", approvals.inbox, name="approvals"),
    path("approvals/<int:request_id>", approvals.approval, name="approval"),
    path("chats/", reading.chats, name="chats"),
    path("chats/new", steering.start, name="chat_start"),
    path("chats/prompts", prompts.prompts, name="chat_prompts"),
    path("chats/<int:session_id>/", include(chat_routes)),
    path("schedules/", schedules.listing, name="schedules"),
    path("schedules/new", schedules.new, name="schedule_new"),
    path("schedules/times", schedules.times, name="schedule_times"),
    path("schedules/<int:trigger_id>/", schedules.detail, name="schedule"),
    path("schedules/<int:trigger_id>/edit", schedules.edit, name="schedule_edit"),
    path("schedules/<int:trigger_id>/delete", schedules.delete, name="schedule_delete"),
    path("attachments/<uuid:attachment_id>", files.attachment, name="attachment"),
    path("attachments/<uuid:attachment_id>/encoding", files.encoding, name="attachment_encoding"),
    path("sources/<holder:holder>/<int:document_id>/<offset:start>-<offset:end>", sources.passage, name="passage"),
    path("sources/<holder:holder>/<int:document_id>/original", sources.original, name="source_original"),
    path(
        "sources/withheld/<int:number>",
        TemplateView.as_view(template_name="sharing/withheld.html"),
        name="source_withheld",
    ),
    path("shared/", sharing.shares, name="shares"),
    path("shared/<slug:key>", sharing.shared, name="shared"),
    path("shared/<slug:key>/copy", sharing.copy, name="shared_copy"),
    path("shared/<slug:key>/files/<uuid:attachment_id>", sharing.file, name="shared_file"),
    path("export/<int:session_id>", export_session, name="export_session"),
    path("export", export_all, name="export_all"),
    path("oauth/<int:service_id>/connect", connections.oauth_connect, name="oauth_connect"),
    path("oauth/<int:service_id>/disconnect", connections.oauth_disconnect, name="oauth_disconnect"),
    path("client-metadata.json", connections.client_document, name="oauth_client_document"),
    path("oauth/callback", connections.oauth_shared_callback, name="oauth_shared_callback"),
    # Each authorization server gets an address of its own, so that none can pass off another's code.
    path("oauth/<int:service_id>/<str:issuer_hash>/callback", connections.oauth_callback, name="oauth_callback"),
]
